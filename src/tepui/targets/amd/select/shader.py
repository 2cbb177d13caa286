"""Selects a whole shader: a survey of what it needs, then each instruction by its op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.analysis.divergence import Divergence
from tepui.analysis.helpers import needed_by_helpers
from tepui.analysis.kills import stopping_kills
from tepui.analysis.uses import count_uses
from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import LINEAR
from tepui.backend.select.survey import Survey
from tepui.errors import UnsupportedError
from tepui.ir.doubles import works_on_doubles
from tepui.ir.interface import BARYCENTRICS, FRAGMENT, MESH, TESS_EVALUATION, VERTEX
from tepui.ir.nodes import Block, Instr, Shader
from tepui.ir.ops import alu, cooperative, core, stage, subgroup, textures
from tepui.ir.ops import memory as memory_ops
from tepui.ir.ops import rays as ray_ops
from tepui.ir.ops.op import (
    ALU,
    CONVERGENT,
    KILLS_LANES,
    MAY_FAULT,
    NEEDS_HELPERS,
    SPACE_LOCAL,
    TEXTURE,
    WRITES_MEMORY,
    Op,
)
from tepui.targets.amd import ops as amd
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.machine import SCC_STATE
from tepui.targets.amd.select import (
    booleans,
    descriptors,
    double_lanes,
    doubles,
    exports,
    extras,
    floats,
    hardware,
    helpers,
    images,
    inputs,
    integers,
    lanes,
    memory,
    meshes,
    parts,
    products,
    queries,
    rays,
)
from tepui.targets.amd.select.arguments import bind_arguments, ring_table
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.control import ControlFlow
from tepui.targets.amd.timing import prices_of

Handler = Callable[[Selector, Instr], None]

_FAMILIES: Final[list[tuple[list[Op], Handler]]] = [
    (floats.PLAIN_OPS, floats.select_plain),
    ([alu.FNEG, alu.FABS], floats.select_sign_change),
    ([alu.FSAT], floats.select_saturate),
    ([amd.FSCALE], floats.select_scale),
    (amd.EXPORT_ROUNDINGS, exports.select_rounding),
    ([alu.F2F], floats.select_resize),
    ([alu.I2F, alu.U2F], floats.select_to_float),
    ([alu.F2I, alu.F2U], floats.select_to_integer),
    (integers.PLAIN_OPS, integers.select_plain),
    ([alu.INEG], integers.select_negate),
    ([alu.IABS], integers.select_absolute),
    ([alu.BIT_COUNT], integers.select_bit_count),
    ([alu.UFIND_MSB, alu.IFIND_MSB], integers.select_find_msb),
    ([alu.UADD_SAT, alu.USUB_SAT], integers.select_saturating),
    ([alu.UDOT4X8, alu.IDOT4X8], integers.select_dot),
    (booleans.COMPARISONS, booleans.select_comparison),
    ([alu.B2B], booleans.select_logic),
    ([alu.BCSEL], booleans.select_choice),
    ([alu.B2I, alu.B2F], booleans.select_to_number),
    ([core.EXTRACT], parts.select_extract),
    ([alu.HIGH_16, alu.HIGH_32], parts.select_high_half),
    ([alu.I2I, alu.U2U], parts.select_resize),
    ([core.VEC, alu.PACK_32, alu.PACK_64], parts.select_pack),
    (
        [memory_ops.LOAD_UBO, memory_ops.LOAD_PUSH, memory_ops.LOAD_CONSTANT, memory_ops.LOAD_SSBO],
        memory.select_load,
    ),
    ([memory_ops.LOAD_GLOBAL, memory_ops.LOAD_SHARED, memory_ops.LOAD_LOCAL], memory.select_load),
    ([memory_ops.STORE_SSBO, memory_ops.STORE_GLOBAL], memory.select_store),
    ([memory_ops.STORE_SHARED, memory_ops.STORE_LOCAL], memory.select_store),
    ([memory_ops.ATOMIC_SSBO, memory_ops.ATOMIC_GLOBAL, memory_ops.ATOMIC_SHARED], memory.select_atomic),
    ([memory_ops.SSBO_SIZE], memory.select_size),
    ([memory_ops.SYNC], memory.select_barrier),
    ([textures.SAMPLE, textures.SAMPLE_EXPLICIT, textures.GATHER, textures.QUERY_LOD], images.select_sample),
    ([textures.FETCH, textures.IMAGE_LOAD], images.select_fetch),
    ([textures.IMAGE_STORE], images.select_image_store),
    ([textures.IMAGE_ATOMIC], images.select_image_atomic),
    ([textures.QUERY_SIZE, textures.QUERY_LEVELS, textures.QUERY_SAMPLES], queries.select_query),
    ([cooperative.MATRIX_MUL_ADD], products.select_product),
    ([subgroup.ELECT], lanes.select_elect),
    ([subgroup.VOTE_ANY, subgroup.VOTE_ALL], lanes.select_vote),
    ([subgroup.BALLOT], lanes.select_ballot),
    ([subgroup.COUNT_BELOW], lanes.select_count_below),
    ([subgroup.READ_FIRST, subgroup.READ_LANE, subgroup.SHUFFLE, subgroup.SHUFFLE_XOR], lanes.select_shuffle),
    ([subgroup.QUAD_BROADCAST, subgroup.QUAD_SWAP], lanes.select_shuffle),
    ([subgroup.REDUCE], lanes.select_reduce),
    ([subgroup.INCLUSIVE_SCAN, subgroup.EXCLUSIVE_SCAN], lanes.select_scan),
    ([stage.DDX, stage.DDY, stage.DDX_FINE, stage.DDY_FINE], lanes.select_derivative),
    (inputs.SYSTEM_VALUES, inputs.select_system_value),
    ([stage.LOAD_INPUT, stage.LOAD_INPUT_AT_SAMPLE, stage.LOAD_INPUT_AT_OFFSET], inputs.select_input),
    ([amd.SCALAR_ARGUMENT, amd.VECTOR_ARGUMENT], hardware.select_argument),
    ([ray_ops.LOAD_SCENE], rays.select_scene),
    ([amd.TEST_NODE], rays.select_node_test),
    ([amd.CALL], rays.select_call),
    ([amd.RESULTS], rays.select_results),
    ([amd.SEND_MESSAGE], hardware.select_message),
    ([amd.EXPORT_PRIMITIVE], exports.select_primitive),
    ([amd.RING_SIZE], meshes.select_ring_size),
    ([amd.OPEN_RING], meshes.select_opening),
    ([amd.STORE_PARAMETER], meshes.select_parameter),
    ([amd.EXPORT_ROW], meshes.select_row),
    ([amd.RATE_TO_EXPORT], meshes.select_rate),
    ([stage.IS_HELPER], helpers.select_is_helper),
    ([stage.CLOCK], extras.select_clock),
]
_HANDLERS: Final = {op.id: handler for ops, handler in _FAMILIES for op in ops}
_LOGIC: Final = [alu.IAND, alu.IOR, alu.IXOR, alu.INOT]
_ALWAYS_WORTH_SKIPPING: Final = 1 << 10  # in instructions


def select(shader: Shader, blocks: list[Block], launch: Launch, descriptor_sgprs: int) -> Selector:
    """The IR must be loop-closed, and `blocks` its layout."""
    s = Selector(shader, launch, Divergence(shader, blocks), Survey(shader, blocks))
    s.descriptors.budget = descriptor_sgprs
    _Driver(s).run(blocks)
    bind_arguments(s, remove_dead_code(s.program, SCC_STATE))
    return s


@final
class _Driver:
    def __init__(self, s: Selector) -> None:
        self.s = s
        self.outputs = exports.Outputs()
        self.last_helper_use: Instr | None = None
        self.tracks_lanes = False  # something must tell real lanes from helpers
        self.stopping_kills: set[int] = set()  # by id
        self.work_left = 0

    def run(self, blocks: list[Block]) -> None:
        s, interface = self.s, self.s.shader.interface
        count_uses(blocks)
        self._prepare()
        flow = ControlFlow(s, self._select_block, s.survey.kills_inside)
        if s.launch.starts_whole or (s.launch.is_dispatched and interface.invocations() % s.chip.wave == 0):
            s.masks.exec_copy = s.masks.all_lanes
        if interface.stage == MESH:
            meshes.wake_lanes(s)
        if interface.stage == FRAGMENT and self.last_helper_use is not None:
            if s.survey.kills:
                self.stopping_kills = stopping_kills(blocks, s.divergence, self.last_helper_use)
            reads = [instr for instr in s.survey.others if _is_texel(instr) and not s.v.uniform(instr)]
            if reads:
                needed = needed_by_helpers(
                    blocks, s.shader.next_id, self.last_helper_use, self.stopping_kills
                )
                s.without_helpers = {instr.id for instr in reads if not needed[instr.id]}
            helpers.begin_whole_quads(s, self.tracks_lanes or bool(s.without_helpers))
        if s.launch.attributes:
            inputs.point_at_attributes(s)
        if s.launch.rings:
            ring_table(s)  # once for all blocks
        is_vertex = interface.stage == VERTEX or interface.stage == TESS_EVALUATION
        has_prologue = s.launch.ngg and is_vertex  # during which the first descriptors can arrive
        if has_prologue and interface.stage == VERTEX:
            inputs.vertex_buffer(s)
        if not s.makes_calls:  # they would have to be saved
            descriptors.hoist_shared(s, blocks, has_prologue)
        if has_prologue:
            exports.begin_ngg(flow)
        if s.launch.is_function:
            lanes = rays.begin_function(s)
            rays.end_function(flow, flow.walk.run(s.shader.entry, flow), lanes)
            return
        reaches_end = flow.walk.run(s.shader.entry, flow)
        if reaches_end and s.launch.next_stage:
            hardware.jump_to_second_half(s)
        elif reaches_end:
            if interface.stage == FRAGMENT:
                exports.export_fragment(s, self.outputs)
            elif is_vertex:
                exports.export_vertex(s, self.outputs)
            exports.end_program(s)
        if flow.dead_end.preds(LINEAR):
            s.e.source = None  # it stands for no block of the IR
            s.e.start(flow.dead_end)
            if interface.stage == FRAGMENT:
                exports.export_no_fragment(s)
            exports.end_program(s)

    def _prepare(self) -> None:
        s = self.s
        locations: set[int] = set()
        self.work_left = s.survey.instructions
        for instr in s.survey.others:
            descriptors.note_uses(s, instr, instr.block)
            self.work_left += _extra_work(instr)
            s.makes_calls = s.makes_calls or instr.op is amd.CALL
            if s.launch.stage == FRAGMENT:
                self._note_in_fragment(instr, locations)
        s.launch.attributes = meshes.in_hardware_order(s.shader.interface, locations)

    def _note_in_fragment(self, instr: Instr, locations: set[int]) -> None:
        op = instr.op
        reads_input = stage.INTERPOLATION in op.fields and instr.get(stage.LOCATION) not in BARYCENTRICS
        if reads_input:
            last_dword = instr.get(core.COMPONENT) + instr.comps * instr.bits // 32 - 1
            locations.update(
                range(instr.get(stage.LOCATION), instr.get(stage.LOCATION) + last_dword // 4 + 1)
            )
        if (
            op.traits & NEEDS_HELPERS
            or op is stage.IS_HELPER
            or (reads_input and self.s.chip.has_parameter_loads)
        ):
            self.last_helper_use = instr
        writes = op.traits & WRITES_MEMORY != 0 and op.space != SPACE_LOCAL
        if writes or op.traits & KILLS_LANES or op.traits & (CONVERGENT | NEEDS_HELPERS) == CONVERGENT:
            self.tracks_lanes = True

    def _select_block(self, flow: ControlFlow, block: Block) -> None:
        s, last_use = self.s, self.last_helper_use
        descriptors.begin_block(s, block)
        if (
            s.masks.helpers_active
            and block.parent is None
            and last_use is not None
            and last_use.block.index < block.index
        ):
            helpers.end_whole_quads(s)
        for instr in block.instrs:
            s.e.line = instr.line
            op = instr.op
            if instr.bits == 16:
                s.has_halves = True
            self.work_left -= 1 if op.traits & ALU else 1 + _extra_work(instr)
            if op.traits & ALU and instr.bits == 1 and op in _LOGIC:
                booleans.select_logic(s, instr)
            elif works_on_doubles(instr):
                (doubles.select_double if op.traits & ALU else double_lanes.select_across_lanes)(s, instr)
            elif op.traits & ALU and instr.comps == 2 and op is not alu.FNEG:
                floats.select_packed(s, instr)
            elif (handler := _HANDLERS.get(op.id)) is not None:
                handler(s, instr)
            elif op is stage.STORE_OUTPUT:
                self.outputs.store(s, instr)
            elif op is amd.EXPORT_VERTEX:
                exports.export_vertex(s, self.outputs)
            elif op is amd.LEAVE:
                rays.select_leave(flow, instr)
            elif op.traits & KILLS_LANES:
                stops = op is stage.TERMINATE or instr.id in self.stopping_kills
                prices = prices_of(s.chip)
                pays = self.work_left * prices.arithmetic > prices.worth_divergent_branch
                worth_leaving = pays or _more_control_flow(block)
                helpers.select_kill(flow, instr, stops, worth_leaving)
            else:
                raise UnsupportedError(
                    f"{s.chip.name} has no `{op.name}`; was this IR lowered for another target?"
                )
            if instr is last_use and s.masks.helpers_active and block.parent is None:
                helpers.end_whole_quads(s)


def _is_texel(instr: Instr) -> bool:
    op = instr.op
    return (
        op is textures.SAMPLE
        or op is textures.SAMPLE_EXPLICIT
        or op is textures.GATHER
        or op is textures.FETCH
    )


def _extra_work(instr: Instr) -> int:
    """Memory accesses are worth skipping, and some are safe only while a lane is active."""
    return _ALWAYS_WORTH_SKIPPING if instr.has(TEXTURE | MAY_FAULT) or instr.op.space else 0


def _more_control_flow(block: Block) -> bool:
    return block.parent is not None or block.construct is not None
