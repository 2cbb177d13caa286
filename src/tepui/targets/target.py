"""What a back end provides. mypyc leaves this file alone, so that plain Python can subclass it."""

from __future__ import annotations

from tepui.cost.given import Given
from tepui.cost.static import Cost, ProgramCost
from tepui.cost.work import Workload
from tepui.errors import UsageError
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.opt.profile import Profile
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description


class Target:
    """See docs/adding-a-target.md."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.name = description.name

    def check_options(self, options: Options) -> None:
        """Raise UsageError for an option that this target cannot honour."""
        waves = self.description.waves
        if options.wave and not waves:
            raise UsageError(f"the target {self.name} leaves the wave size to the driver")
        if options.wave not in (0, *waves):
            sizes = " or ".join(map(str, sorted(waves)))
            raise UsageError(f"{self.name} has waves of {sizes} lanes, not {options.wave}")
        for name, on in options.switches.items():
            if on and name not in [switch.name for switch in self.description.switches]:
                flag = name.replace("_", "-")
                raise UsageError(f"{self.name} has no option --{flag}")
        for name in options.state.given():
            if name not in self.description.state:
                flag = name.replace("formats", "format").replace("_", "-")
                raise UsageError(f"{self.name} cannot compile for the pipeline state --{flag}")

    def wave_size(self, options: Options) -> int:
        return options.wave or self.description.waves[0]

    def profile(self, interface: Interface, options: Options) -> Profile:
        raise NotImplementedError

    def generate(self, shader: Shader, options: Options) -> Binary:
        """`shader` has been optimised for `profile`. It may be changed, but must keep its meaning."""
        raise NotImplementedError

    def statistics(self, binary: Binary) -> dict[str, object]:
        """A value for each of the description's statistics that applies to this binary."""
        raise NotImplementedError

    def workloads(self, binary: Binary) -> list[Workload]:
        """For each of `binary.origins`, what its instructions ask of a core. With none, there is no cost."""
        return []

    def cost(self, binary: Binary, given: Given) -> Cost | None:
        machine_blocks = dict(zip(binary.addresses, binary.blocks, strict=True))
        positions = dict(zip(binary.addresses, binary.lines, strict=True))
        programs = []
        for origin, workload in zip(binary.origins, self.workloads(binary), strict=False):
            # What was added after selection, to end the program in, runs once.
            sources = [origin.blocks[max(machine_blocks.get(work.address, 0), 0)] for work in workload.code]
            if -1 in sources:
                workload.code = [work for work, at in zip(workload.code, sources, strict=True) if at >= 0]
                sources = [at for at in sources if at >= 0]
            lines = [positions.get(work.address, 0) for work in workload.code]
            programs.append(ProgramCost(origin.shader, workload, sources, lines, given, origin.lanes))
        return Cost(programs) if programs else None

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        raise NotImplementedError

    def assumptions(self, options: Options) -> str:
        raise NotImplementedError

    def elf(self, binary: Binary) -> bytes:
        raise UsageError(f"{self.name} has no ELF form")

    def arguments(self, binary: Binary) -> dict[str, object]:
        """Where the shader expects its arguments and resources, in a form that JSON can hold."""
        return {}

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        """Each register count at which occupancy is about to fall, with the occupancy that it allows."""
        return []

    def occupancy_steps_of(self, binary: Binary) -> list[tuple[int, float]]:
        """Override it if they depend on what the compiler chose, such as the wave size."""
        return self.occupancy_steps(binary.options)

    def rows_of(self, binary: Binary) -> list[Row]:
        """Override it if the bytes and the options are not enough to go by."""
        return self.disassemble(binary.code, binary.options)

    def listing(self, binary: Binary) -> list[Row]:
        rows = self.rows_of(binary)
        positions = {address: position for position, address in enumerate(binary.addresses)}
        for row in rows:
            if row.unit and row.address in positions:
                row.line = binary.lines[positions[row.address]]
                row.block = binary.blocks[positions[row.address]]
        return rows
