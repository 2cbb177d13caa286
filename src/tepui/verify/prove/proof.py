"""What the prover says of a rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

PROVED: Final = "proved"
OVER_REALS: Final = "proved over the reals"
EXHAUSTED: Final = "exhausted"  # holds for every input at a smaller size, and sampled at the others
SAMPLED: Final = "sampled"
WRONG: Final = "wrong"
KINDS: Final = (PROVED, OVER_REALS, EXHAUSTED, SAMPLED, WRONG)


@dataclass(frozen=True)
class Proof:
    rule: str
    kind: str
    detail: str = ""  # a counterexample, or what was left unproved

    def __str__(self) -> str:
        return f"{self.kind}: {self.rule}" + (f"\n    {self.detail}" if self.detail else "")
