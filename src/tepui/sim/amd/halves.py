"""The halves of a merged stage. Each is launched by itself, and the simulator plays the other one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.sim.amd import machine
from tepui.sim.amd.batch import Batch
from tepui.sim.amd.handover import Handover
from tepui.sim.amd.program import Program
from tepui.sim.arrays import Array, Mask, Words
from tepui.sim.machine.launch import Layout, workgroup_batches
from tepui.sim.machine.memory import shared_window
from tepui.sim.primitives import PrimitiveResult
from tepui.targets.amd.abi import ADDRESS32_HI, Launch
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa.operands import EXEC, VGPR
from tepui.targets.amd.isa.printer import register_name
from tepui.targets.amd.patches import FIRST_INPUT_BYTE, KEPT, has_slot, is_kept, slot_of

LDS_BYTES: Final = 65536  # for a group
_SECOND_HALF: Final = 0x7F000000  # where it would be
# These are for the first half, or for state that the simulator does not have.
UNREAD_ARGUMENTS: Final[dict[str, int | Array]] = dict.fromkeys(
    ("vertex_buffers", "base_vertex", "draw_id", "base_instance", "view_index", "ngg_state", "next_half"), 0
)


def no_primitives(interface: io.Interface) -> PrimitiveResult:
    result = PrimitiveResult({})
    for output in interface.outputs:
        located = result.patch if io.is_per_patch(output.location) else result.vertices
        located[output.location] = np.zeros((0, 4), np.uint32)
    if interface.stage == io.GEOMETRY:
        result.primitives = np.zeros((0, io.OUTPUT_CORNERS[interface.output_primitive]), np.int64)
        result.sources = np.zeros(0, np.int64)
    return result


def by_slot(located: dict[int, Words], shape: tuple[int, ...], slots: int) -> Words:
    """Arrays of (*shape, 4) words as one of (*shape, slots, 4). An absent location is zero."""
    words = np.zeros((*shape, slots, 4), np.uint32)
    for location, each in located.items():
        if has_slot(location) and slot_of(location) < slots:
            words[..., slot_of(location), :] = each
    return words


def lds_vertices(located: dict[int, Words], shape: tuple[int, ...], slots: int) -> Words:
    """As (*shape, words): each vertex's slots, and a word of padding if it has any."""
    words = by_slot(located, shape, slots).reshape(*shape, 4 * slots)
    return np.pad(words, [(0, 0)] * len(shape) + [(0, int(slots > 0))])


def fill_lds(batch: Batch, first_byte: int, words: Words) -> None:
    """`words` has a row for each group."""
    rows = words.reshape(len(batch.layout.groups), -1)
    inputs, all_ours = slice(first_byte, first_byte + rows[0].nbytes), batch.launch.stage == io.GEOMETRY
    batch.handover = Handover(batch.layout, batch.lds.size, inputs, follows_stores=all_ours)
    batch.lds.by_owner().view(np.uint32)[:, first_byte // 4 :][:, : rows.shape[1]] = rows


def run_first_half(program: Program, batch: Batch, vertices: Mask, arguments: dict[str, int | Array]) -> None:
    """Gives what it leaves in LDS as exported parameters. Waves take turns as first and second of a group."""
    launch, width = batch.launch, batch.width
    stride, first_byte = launch.emitted_bytes, FIRST_INPUT_BYTE * (launch.next_stage == io.TESS_CONTROL)
    batch.lds = shared_window(first_byte + 2 * width * stride, batch.count)
    wave, counts = np.arange(batch.count)[:, None] % 2, vertices.sum(axis=1, keepdims=True)
    threads = wave * width + np.arange(width)
    others = {name: 0xBAD00 + number for number, name in enumerate(launch.sgprs + launch.vgprs)}
    own = {"merged_wave_info": counts | wave << 24, "control_wave": wave, "vertex_in_group": threads}
    unknown = {name: value for name, value in others.items() if name not in batch.memory.arguments}
    batch.pass_arguments(unknown | arguments | own | {"next_half": _SECOND_HALF})
    kept = {
        code: (name, batch.registers.copy(code))
        for first, names in ((0, launch.sgprs), (VGPR, launch.vgprs))
        for code, name in enumerate(names, first)
        if is_kept(name, first == VGPR)
    }
    kept |= {EXEC + n: ("exec", batch.registers.copy(EXEC + n)) for n in range(launch.chip.mask_dwords)}
    machine.run(program, batch)
    if (batch.left_for != ADDRESS32_HI << 32 | _SECOND_HALF).any():
        raise SimulationError("the first half of a merged stage must end with a jump to the second")
    for code, (name, before) in kept.items():
        if (batch.registers.copy(code) != before).any():
            raise SimulationError(
                f"the second half needs {name.removeprefix(KEPT)} as it was, in {register_name(code)}"
            )
    stored = batch.lds.by_owner()[:, first_byte:].view(np.uint32).reshape(batch.count, 2 * width, stride // 4)
    stored = stored[np.arange(batch.count)[:, None], threads]
    for number, location in enumerate(launch.params):
        batch.exports[f.EXP_PARAM0 + number] = stored[..., 4 * slot_of(location) :][..., :4]


def group_batches(launch: Launch, groups: int, threads: int, jobs: int, group_bytes: int) -> Iterator[Layout]:
    """`jobs` of a group's threads run the second half's shader."""
    wave = launch.chip.wave
    group_bytes += launch.scratch_bytes * -(-threads // wave)
    for layout in workgroup_batches((groups,), None, threads, wave, group_bytes):
        yield replace(layout, jobs=jobs)


def in_each_wave(layout: Layout, counts: Array) -> Array:
    """How many of its group's first `counts` threads each wave has, as an SGPR."""
    before = np.arange(layout.waves_per_group) * layout.wave_size
    return np.clip(counts[:, None] - before, 0, layout.wave_size).reshape(-1, 1)


def wave_places(layout: Layout) -> tuple[Array, Array]:
    """As SGPRs: each wave's group in its batch, and its place in that group."""
    group, place = np.divmod(np.arange(layout.waves)[:, None], layout.waves_per_group)
    return group, place
