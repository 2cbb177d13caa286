"""The rules that `simplify` applies.

Within an op, the first rule that applies wins. The builder puts a constant operand last.
"""

from typing import Final

from tepui.opt.rules import bits, booleans, conversions, floats, integers

ALGEBRA: Final = integers.RULES + bits.RULES + booleans.RULES + conversions.RULES + floats.RULES
