"""The rules of the hardware that no value bears on. docs/midgard-simulator.md says where each comes from."""

from __future__ import annotations

import math
from typing import Final

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.limits import COLOUR_TARGETS
from tepui.sim.machine.fault import Fault
from tepui.sim.midgard import effects
from tepui.sim.midgard.alu import constant_source, lanes_of
from tepui.sim.midgard.effects import bytes_of
from tepui.sim.midgard.lanes import CONDITIONS
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.isa import table
from tepui.targets.midgard.isa.encode import link
from tepui.targets.midgard.isa.instruction import Alu, Branch, Bundle, LoadStore, Texture
from tepui.targets.midgard.isa.text import bundle_lines

_PIPELINE: Final = (isa.PIPELINE, isa.PIPELINE + 1)
_LOAD_STORE_INPUTS: Final = (isa.LOAD_STORE_INPUT, isa.LOAD_STORE_INPUT + 1)
_TEXTURE_REGISTERS: Final = (isa.TEXTURE_REGISTER, isa.TEXTURE_REGISTER + 1)
_TEXTURE_MODES: Final = {
    "tex": (isa.PLAIN, isa.SHADOW),
    "tex_lod": (isa.PLAIN, isa.SHADOW, isa.GATHER_SHADOW, *range(isa.GATHER, isa.GATHER + 4)),
    "tex_fetch": (isa.PLAIN,),
    "derivative": (isa.ALONG_X, isa.ALONG_Y),
}
DEPTH_STENCIL: Final = {abi.WRITES_DEPTH: 0, abi.WRITES_STENCIL: 1}  # the word of r1 that holds each


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise Fault(problem)


def check_launch(launch: abi.Launch) -> None:
    registers = launch.registers
    if not 0 <= registers <= isa.WORK_REGISTERS:
        raise SimulationError(f"the launch asks for {registers} work registers, of {isa.WORK_REGISTERS}")
    if len(launch.uniforms) > 4 * abi.uniform_registers(registers):
        raise SimulationError(
            f"{len(launch.uniforms)} uniform words do not fit beside {registers} work registers"
        )
    threads, room = math.prod(launch.workgroup_size), abi.THREAD_STEP * abi.threads(registers)
    if (launch.shared_bytes or abi.BARRIER in launch.flags) and threads > room:
        raise SimulationError(
            f"a workgroup of {threads} threads with {registers} registers each cannot start: "
            f"a core holds {room}"
        )


def writeout_target(bundle: Bundle) -> int:
    """The colour target, or `abi.NO_COLOUR`."""
    for each in bundle.alu:
        if each.unit == table.SADD and each.op.moves and effects.writes(each) == bytes_of(1, [2]):
            if each.sources[0].register == isa.IMMEDIATE:
                value = each.sources[0].value
                return abi.NO_COLOUR if value == abi.NO_COLOUR else value >> 8
    return 0


def _tags(bundle: Bundle) -> tuple[int, int, tuple[int, int] | None]:
    return bundle.tag, bundle.next_tag, bundle.branch and (bundle.branch.tag, bundle.branch.offset)


class Rules:
    def __init__(self, bundles: list[Bundle], launch: abi.Launch) -> None:
        self.bundles, self.launch = bundles, launch

    def check(self) -> None:
        given = [_tags(bundle) for bundle in self.bundles]
        for index, bundle in enumerate(self.bundles):
            if bundle.branch and bundle.branch.op != "discard" and bundle.branch.target < 0:
                raise self._error(index, "the branch does not land on a bundle")
        link(self.bundles, self.launch.stage == io.FRAGMENT)
        for index, bundle in enumerate(self.bundles):
            try:
                for name, found, right in zip(
                    ("tag", "next tag", "branch's tag"), given[index], _tags(bundle), strict=True
                ):
                    _require(found == right, f"its {name} is {found}, and must be {right}")
                self._bundle(index, bundle)
            except Fault as fault:
                raise self._error(index, str(fault)) from None

    def _error(self, index: int, problem: str) -> SimulationError:
        bundle = self.bundles[index]
        text = "; ".join(bundle_lines(bundle, self.launch.registers))
        return SimulationError(f"`{text}`: {problem}", place=f"{bundle.address:#x}")

    def _only_in(self, stage: str, flag: str = "") -> None:
        _require(self.launch.stage == stage, f"only a {stage} shader may do this")
        _require(not flag or flag in self.launch.flags, f"the launch does not set `{flag}`")

    def _bundle(self, index: int, bundle: Bundle) -> None:
        stages: list[set[int]] = [set(), set()]  # what each has written
        for each in bundle.alu:
            second = not table.is_first_stage(each.unit)
            self._arithmetic(each, bundle, stages[0] if second else set())
            _require(not stages[second] & effects.writes(each), "two units write the same bytes at once")
            stages[second] |= effects.writes(each)
        if bundle.branch:
            self._branch(index, bundle.branch, stages[0] | stages[1])
        for access in bundle.load_store:
            self._load_store(access)
        if len(bundle.load_store) == 2:
            _check_pair(*bundle.load_store)
        if bundle.texture:
            self._texture(index, bundle.texture)

    def _writable(self, register: int, *others: int) -> None:
        count = self.launch.registers
        allowed = register < count or register in (*_LOAD_STORE_INPUTS, *_TEXTURE_REGISTERS, *others)
        _require(allowed, f"r{register} cannot be written: the launch has {count} work registers")

    def _arithmetic(self, each: Alu, bundle: Bundle, passed: set[int]) -> None:
        """`passed` is what the first stage hands to this instruction."""
        op, lanes = each.op, lanes_of(each.lanes_read(), each.bits)
        self._writable(each.dest, *_PIPELINE, isa.CONDITION)
        for byte in effects.alu_reads(each):
            self._readable(byte // 16, bundle, byte in passed)
        if op.units == [table.LUT]:
            _require(each.bits == 32 and len(lanes) == 1, f"{op.name} takes one lane of 32 bits")
        widens = op.reads_float and any(source.half for source in each.sources)
        narrows = op.writes_float and each.shrink != isa.WHOLE
        _require(each.bits > 16 or not (widens or narrows), "there are no floats of 8 bits")
        for source in each.sources[op.arity :]:
            values = [constant_source(each, source, lane, bundle) for lane in lanes]
            _require(
                all(v is not None and not v.any() for v in values),
                f"{op.name} needs zero as its second source",
            )
        if op.selects:
            unit = table.VMUL if op.name.endswith("_v") else table.SADD
            needed = bytes_of(CONDITIONS + unit, *((lanes, each.bits) if unit == table.VMUL else ([3], 32)))
            _require(needed <= passed, f"{op.name} needs its condition in r31, from {table.UNIT_NAMES[unit]}")

    def _readable(self, register: int, bundle: Bundle, was_passed: bool) -> None:
        if register in _PIPELINE:
            _require(was_passed, f"r{register} holds only what the bundle's first stage gives to its second")
        elif register == isa.CONSTANTS:
            _require(bundle.constants, "r26 is the bundle's constants, and it has none")
        elif register <= isa.FIRST_UNIFORM:
            is_uniform = 4 * (isa.FIRST_UNIFORM - register) < len(self.launch.uniforms)
            _require(
                register < self.launch.registers or is_uniform, f"r{register} is no work register or uniform"
            )
        else:
            _require(register in (*_TEXTURE_REGISTERS, isa.CONDITION), f"the ALU cannot read r{register}")

    def _branch(self, index: int, branch: Branch, written: set[int]) -> None:
        if branch.condition != isa.ALWAYS:
            _require(
                bytes_of(CONDITIONS + table.SMUL, [3]) <= written, "the condition must be in r31.w, from smul"
            )
        if branch.op == "discard":
            self._only_in(io.FRAGMENT, abi.DISCARDS)
        elif branch.op == "wait_tile":
            self._only_in(io.FRAGMENT, abi.READS_TILE)
            _require(branch.target == index, "a wait for the tile must branch to itself")
        elif branch.op == "writeout":
            self._only_in(io.FRAGMENT)
            self._writeout(index, branch, written)

    def _writeout(self, index: int, branch: Branch, written: set[int]) -> None:
        bundle, target = self.bundles[index], writeout_target(self.bundles[index])
        _require(branch.condition == isa.ALWAYS, "a writeout has no condition")
        _require(target < COLOUR_TARGETS or target == abi.NO_COLOUR, f"there is no colour target {target}")
        _require(
            target == abi.NO_COLOUR or bytes_of(0, range(4)) <= written,
            "a writeout's own bundle must write all of r0",
        )
        returns = any(
            effects.writes(each) == bytes_of(1, [3])
            and effects.alu_reads(each) == bytes_of(isa.CONDITION, [0])
            for each in bundle.alu
        )
        _require(returns, "a writeout must put pc.x in r1.w, for a blend shader to return by")
        first = next(each for each in self.bundles if each.branch and each.branch.op == "writeout")
        for flag, component in DEPTH_STENCIL.items():
            if flag in self.launch.flags and target == writeout_target(first):
                _require(
                    bytes_of(1, [component]) <= written, f"`{flag}` needs r1.{'xy'[component]} written here"
                )
        retry = self.bundles[branch.target] if branch.target < len(self.bundles) else Bundle()
        loops = retry.branch and (retry.branch.op, retry.branch.target) == ("writeout", branch.target)
        _require(
            loops and writeout_target(retry) == target,
            "a writeout that fails must go to one that tries again",
        )
        _require(self._after(branch.target) == self._after(index), "the second try goes on to other code")

    def _after(self, index: int) -> int:
        """Where a thread goes on from a bundle, past a bundle that only jumps."""
        if self.bundles[index].ends:
            return len(self.bundles)
        following = self.bundles[index + 1]
        branch = following.branch
        if (
            branch
            and not following.alu
            and branch.op in ("jump", "branch")
            and branch.condition == isa.ALWAYS
        ):
            return branch.target
        return index + 1

    def _load_store(self, access: LoadStore) -> None:
        op = access.op
        if not op.stores:
            self._writable(access.register)
        if op.form == table.ATTRIBUTE or (op.form == table.VARYING and op.stores):
            self._only_in(io.VERTEX)
        elif op.form in (table.VARYING, table.SPECIAL, table.TILE):
            self._only_in(io.FRAGMENT, abi.READS_TILE if op.form == table.TILE else "")
        if op.form == table.VARYING:
            _require(access.index_format & isa.VARYING_TABLE, "varyings are in the second table")
            _require(
                op.stores or access.flags & isa.FLAT or op.type[0] == "f", "an integer varying must be flat"
            )
        if op.form in (table.MEMORY, table.ATOMIC, table.IMAGE):
            _require(not (access.wide and access.base & 1), "64 bits must start at x or z")
        if op.form == table.REGISTER:
            _require(access.wide or op.name == "mov", f"the simulator has no model of {op.name} in 16 bits")
        if self.launch.stage != io.COMPUTE and op.form != table.TILE and access.buffer < 0:
            registers = {access.base >> 2, access.index >> 2}
            _require(
                not registers & {isa.LOCAL_ID, isa.GROUP_ID, isa.GLOBAL_ID},
                "only a compute shader has such ids",
            )

    def _texture(self, index: int, request: Texture) -> None:
        if request.op == "barrier":
            self._only_in(io.COMPUTE, abi.BARRIER)
            return
        _require(request.mode in _TEXTURE_MODES[request.op], f"{request.op} has no mode {request.mode}")
        _require(request.helpers and request.type, "a field of the word has a reserved value")
        if request.op == "derivative" or (request.op == "tex" and self.launch.stage == io.FRAGMENT):
            self._only_in(io.FRAGMENT, abi.HELPERS)
        if request.op == "derivative":
            channels = [request.swizzle[lane] for lane in lanes_of(request.mask, 32)]
            _require(max(channels, default=0) < 2, "a derivative has only x and y")
        beside = self.bundles[index + 1 : index + 1 + request.overlap]
        _require(len(beside) == request.overlap, "it overlaps the end of the program")
        for bundle in beside:
            _require(not bundle.texture and not bundle.branch, "it overlaps a branch or another texture word")
            reads = any(source.register == request.dest for each in bundle.alu for source in each.sources)
            _require(not reads, "it overlaps a bundle that reads its result")


def _check_pair(first: LoadStore, second: LoadStore) -> None:
    touched = effects.load_store_reads(second) | effects.writes(second)
    _require(
        not effects.writes(first) & touched, "the two words run at once, so neither may depend on the other"
    )
    alike = (first.op.name == "st_vary_f32") == (second.op.name == "st_vary_f32")
    _require(alike, "st_vary_f32 may be paired only with another")
