"""How the benchmark sorts the results in which two compilers differ."""

import numpy as np

from pictures import share_different, third_opinion
from tepui.verify.trials import Results


def results(*numbers):
    return Results({"location 0": np.array(numbers, np.float32).view(np.uint32)})


def test_each_difference_is_counted_once_by_what_the_interpreter_gives():
    reference = results(1, np.nan, np.nan, 1, 2, 3, 3)
    reference.poison["location 0"] = np.arange(7) == 6
    ours, theirs = results(1, np.nan, 1, 1, 1, 1, 1), results(1, 2, np.nan, 2, 2, 2, 2)
    assert share_different(reference, ours, theirs) == 5 / 6
    assert third_opinion(reference, ours, theirs) == {"NaN": 2, "ours": 1, "theirs": 1, "neither": 1}
