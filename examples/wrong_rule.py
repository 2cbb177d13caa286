"""A rule with a classic mistake, for `tepui prove`, `tepui check` and `tepui reduce` to catch."""

from tepui import exact

# Division rounds toward zero, but a shift rounds down.
RULES = exact("idiv(a, 4) -> ishr(a, 2)")
