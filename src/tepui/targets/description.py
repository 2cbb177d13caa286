"""What shared code may know about a target. It asks this, and never looks at the target's name.

A description is plain data and imports nothing of its back end, so that every command can afford all of them.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, NamedTuple

from tepui.errors import UnsupportedError
from tepui.ir.interface import BASIC_STAGES
from tepui.ir.state import PipelineState, stage_after
from tepui.targets.posing import Posing

Figures = Mapping[str, Any]  # a stats record


class Switch(NamedTuple):
    """An option that is on or off: a keyword of the API, and `--name` or `--no-name` on the command line."""

    name: str
    meaning: str
    default: bool = False  # chips that share a switch may differ in this

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")


MEDIUMP: Final = Switch("mediump", "Do RelaxedPrecision arithmetic in 16 bits")
PUSH_UNIFORMS: Final = Switch("push_uniforms", "Read constant uniform-buffer offsets from fast registers")

# Roles: the figures that shared findings use, under whatever key a target has them.
MEMORY_SPILLS: Final = "memory spills"  # where `spills` counts other kinds too
SHARED_BYTES: Final = "shared bytes"  # of a workgroup, if they can limit occupancy


class Statistic(NamedTuple):
    """One key of a stats record. Headlines and tables keep the order of `Description.statistics`."""

    key: str
    label: str  # what follows the number in a sentence
    meaning: str
    headline: bool = False  # shown in the one-line summary, and in tables
    aside: str = ""  # in brackets after it there, with other keys in braces
    column: bool = False  # shown in tables, though not in the headline
    share: bool = False  # from 0 to 1, and shown as a percentage
    summed: bool = True  # whether a total over shaders means anything
    more_is_better: bool = False
    gates_each: bool = False  # a tolerance for it always holds each shader, and not only the total
    role: str = ""
    # Works it out for a peer's record that lacks it, or raises KeyError.
    from_peer: Callable[[Figures], float] | None = None


# The cost model adds these to every machine target's, and they come first.
COST: Final = Statistic(
    "cost",
    "cycles",
    "cycles of one core for an invocation, with the core full and every loop counted by its trips",
    column=True,
    gates_each=True,
)
ALL_ARMS: Final = Statistic(
    "cost_all_arms",
    "cycles",
    "the cost, plus that of each arm of a branch that it leaves out",
    gates_each=True,
)
COSTS: Final = (
    COST,
    Statistic("cost_min", "cycles", "the cost on the cheapest path", gates_each=True),
    Statistic(
        "cost_max", "cycles", "the cost on the dearest path, if every loop has a bound", gates_each=True
    ),
    ALL_ARMS,
    Statistic("limit", "unit", "what sets the cost: a unit, or latency"),
    Statistic("guessed_loops", "loops", "loops whose trips are a guess", gates_each=True),
)
INSTRUCTIONS: Final = Statistic(
    "instructions", "instructions", "static size: a loop's body counts once", headline=True
)
CODE_BYTES: Final = Statistic("code_bytes", "bytes", "the size of the code")
LOOPS: Final = Statistic("loops", "loops", "loops that were not unrolled")
SPILLS: Final = Statistic(
    "spills", "spills", "how often the allocator had to put a value elsewhere", headline=True
)
OCCUPANCY: Final = Statistic(
    "occupancy",
    "occupancy",
    "the share of the hardware's threads that can be resident",
    headline=True,
    share=True,
    summed=False,
    more_is_better=True,
)
# The driver adds this one to every target's.
COMPILE_MS: Final = Statistic("compile_ms", "ms", "processor time from SPIR-V to code", column=True)


def _no_findings(record: Figures) -> Iterable[tuple[str, str]]:
    return ()


class Description(NamedTuple):
    """One value of `-t`. Modules are given by name, and imported when they are needed."""

    name: str
    title: str
    back_end: str = ""  # the module whose `create(description)` gives the `Target`
    simulator: str = ""  # the module whose `load(binary)` gives an `Executable`
    timing: str = ""  # the module whose `GPUS` lists the real GPUs that run it
    glossary: str = ""  # the module whose `MEANINGS` and `NEVER_FALLS` describe instructions, by patterns
    ops: str = ""  # the module that declares the family's own IR ops, if it has any

    stages: tuple[str, ...] = BASIC_STAGES  # that it takes; the others are refused by name
    waves: tuple[int, ...] = ()  # the sizes that `--wave` may choose, the default first
    stage_waves: Mapping[str, int] = {}  # by stage, where the hardware leaves no choice
    switches: tuple[Switch, ...] = ()
    features: frozenset[str] = frozenset()  # those of `features.OPTIONAL` that it has
    lacks: frozenset[str] = frozenset()  # those of `features.COMMON` that it does not
    state: tuple[str, ...] = ()  # the fields of `PipelineState` that its code can serve
    posing: Posing | None = None  # how `--driver` reaches Mesa's compiler for it

    statistics: tuple[Statistic, ...] = ()
    register_units: int = 1  # of its machine IR's files, in one register as the record counts them
    residents: str = "waves"  # the maker's word for what occupancy counts
    # The kind and the text of each finding that only this chip has.
    findings: Callable[[Figures], Iterable[tuple[str, str]]] = _no_findings

    # The rest is for targets that are not a GPU's machine code.
    portable: bool = False  # it writes a SPIR-V module that replaces its input, entry points and all
    runs_output_of: str = ""  # it only runs shaders, which this target compiles for it
    interprets: bool = False  # it runs the IR itself, with no target's lowering
    # An installed driver runs it, so floats are not exact; `simulator` also has `subgroup_size()`.
    on_driver: bool = False

    @property
    def only_runs(self) -> bool:
        return bool(self.runs_output_of)

    @property
    def is_machine(self) -> bool:
        return not (self.portable or self.only_runs)

    @property
    def compiled_by(self) -> str:
        """The name of the target whose back end makes its code."""
        return self.runs_output_of or self.name

    def fixed_waves(self, state: PipelineState) -> Mapping[str, int]:
        """`stage_waves`, with the stages that share their waves with one of those."""
        if not state.next_stage:
            return self.stage_waves
        merged = {stage: stage_after(stage, state) or stage for stage in self.stages}
        return {stage: self.stage_waves[own] for stage, own in merged.items() if own in self.stage_waves}

    def check_stage(self, stage: str) -> None:
        if stage not in self.stages:
            raise UnsupportedError(f"{stage} shaders are not supported on {self.name}")

    def statistic(self, key: str) -> Statistic | None:
        """A nested key, such as `unit_cycles.arith`, is described by its parent."""
        parent = key.partition(".")[0]
        return next((each for each in (*COSTS, *self.statistics, COMPILE_MS) if each.key == parent), None)

    def figure(self, role: str, record: Figures, default: Any = None) -> Any:
        return next((record[each.key] for each in self.statistics if each.role == role), default)
