"""Writes a shader's blocks in order. The IR's ifs and loops are SPIR-V's constructs as they stand."""

from __future__ import annotations

from collections import Counter
from typing import Final, final

from tepui.analysis.types import ValueTypes
from tepui.errors import UnsupportedError
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir.interface import RAY_STAGES
from tepui.ir.nodes import CONTINUE, FILE_SHIFT, Block, If, Instr, Loop, Shader
from tepui.ir.ops import alu, core, memory, meshes, primitives, rays, stage
from tepui.ir.ops.cooperative import MATRIX_MUL_ADD
from tepui.ir.ops.host import ELEMENT_OFFSET, PRINTF, SPEC_CONSTANT
from tepui.ir.ops.op import ALU, KILLS_LANES, SYSTEM_VALUE, TEXTURE
from tepui.targets.spirv import arithmetic, host, lanes, textures
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv.doubles import doubles_carry_all
from tepui.targets.spirv.encoding import encode
from tepui.targets.spirv.function import Function
from tepui.targets.spirv.inherited import Inherited
from tepui.targets.spirv.kept import with_code_kept
from tepui.targets.spirv.memory import Memory
from tepui.targets.spirv.module import Module
from tepui.targets.spirv.rays import Rays
from tepui.targets.spirv.resources import Resource
from tepui.targets.spirv.stage import Stage
from tepui.targets.spirv.vectors.vectorise import with_vectors

_FIRST_WITH_RAYS: Final = 0x10400  # of SPIR-V's versions


def write_spirv(shader: Shader, types: ValueTypes) -> bytes:
    """Any `types` give a correct module; good ones give one with few bitcasts."""
    return write_entry_points([shader], [types])


def write_entry_points(shaders: list[Shader], types: list[ValueTypes]) -> bytes:
    """Several must have been read from one module, as drop-ins."""
    originals = [shader.original for shader in shaders if shader.original is not None]
    kept = [shader.kept_module for shader in shaders if shader.kept_module is not None]
    if kept:
        return with_code_kept(kept + originals)
    module = Module(Inherited(originals) if originals else None)
    module.doubles_carry_all = doubles_carry_all(shaders, module.capabilities)
    if not originals and any([_has_rays(shader) for shader in shaders]):
        module.version = _FIRST_WITH_RAYS
    for index, shader in enumerate(shaders):
        _Writer(Function(shader, types[index], module)).run()
    return module.assemble()


def _has_rays(shader: Shader) -> bool:
    return shader.interface.ray_queries > 0 or shader.interface.stage in RAY_STAGES


def _control(hint: int) -> int:
    return 1 if hint > 0 else 2 if hint < 0 else 0


@final
class _Phi:
    """Made first, with its place in the code. Its sources are filled in once every block has its label."""

    def __init__(self, instr: Instr, number: int, chunk: list[int]) -> None:
        self.instr = instr
        self.number = number
        self.chunk = chunk


@final
class _Writer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.module = module = function.module
        self.shader = shader = function.shader
        self.stage = Stage(function)
        self.resources = [
            Resource(function, binding, 0 if shader.original is None else shader.original.bindings[index])
            for index, binding in enumerate(shader.interface.bindings)
        ]
        self.memory = Memory(function, self.resources)
        self.rays = Rays(function, self.resources) if _has_rays(shader) else None
        self.registers = [
            function.local(module.scalar(function.types.register_is_float(register), bits))
            for register, bits in enumerate(shader.registers)
        ]
        self.labels = [module.new_id() for _ in function.blocks]
        self.last_labels = self.labels.copy()  # a kill or a loop's header adds blocks
        self.latches: dict[int, int] = {}  # each loop's continue target, by its header's index
        self.latch_chunks: dict[int, list[int]] = {}
        self.skipped: set[int] = set()  # the arms that do nothing but go on, by index
        self.phis: list[_Phi] = []
        self.spec_constants = host.declare_spec_constants(function)
        self.line = 0
        self.launch: list[int] = []  # the operands of the instruction that ends a task shader
        self.demotes = any(instr.op is stage.DEMOTE for block in function.blocks for instr in block.instrs)

    def run(self) -> None:
        function, module = self.function, self.module
        for block in function.blocks:
            if block.index not in self.skipped:
                self._block(block)
        for phi in self.phis:
            self._fill(phi)
        self._finish_resources()
        main, void = self._function_id(), module.type(spv.TYPE_VOID, [])
        words = encode(spv.FUNCTION, [void, main, 0, module.type(spv.TYPE_FUNCTION, [void])])
        body = encode(spv.LABEL, self.labels[:1]) + function.variables + self._static_uses()
        for chunk in function.chunks:
            body.extend(chunk)
        words += with_vectors(module, body, function.notes, function.uniform_floats())
        self.stage.declare_entry_point(main)
        module.functions[main] = words + encode(spv.FUNCTION_END, [])

    def _function_id(self) -> int:
        """The original's, which has its name, unless another entry point shared that function."""
        inherited, original = self.module.inherited, self.shader.original
        if inherited is None or original is None or inherited.function_of(original) in self.module.functions:
            return self.module.new_id()
        return inherited.use(inherited.function_of(original))

    def _static_uses(self) -> list[int]:
        """Dead code for the variables that were optimised away, where merely naming one has an effect.

        It turns on sample-rate shading, and reflection builds pipeline layouts from the resources named.
        """
        function, inherited, original = self.function, self.module.inherited, self.shader.original
        words: list[int] = []
        if inherited is None or original is None:
            return words
        for variable in inherited.statically_used(original):
            if variable in function.touched or variable in function.replaced:
                continue
            declaration = inherited.declaration(variable)
            if declaration[3] != enums.INPUT and declaration[3] != enums.OUTPUT:
                words += encode(
                    spv.ACCESS_CHAIN, [declaration[1], self.module.new_id(), inherited.use(variable)]
                )
            elif declaration[3] == enums.INPUT and inherited.shades_each_sample(variable):
                words += encode(
                    spv.LOAD, [inherited.pointee(variable), self.module.new_id(), inherited.use(variable)]
                )
        for variable in function.touched:
            inherited.use(variable)
        return words

    def _finish_resources(self) -> None:
        slots = [resource.binding.set << 32 | resource.binding.binding for resource in self.resources]
        shared = {slot for slot, count in Counter(slots).items() if count > 1}
        for index, resource in enumerate(self.resources):
            resource.finish(slots[index] in shared)

    def _block(self, block: Block) -> None:
        function = self.function
        function.label = self.labels[block.index]
        if block.index:
            function.begin_block(function.label)
        self.line = 0
        self._make_phis(block)
        loop = block.loop
        if loop is not None and block is loop.header:
            self._loop_header(loop)
        for instr in block.instrs:
            self._mark_line(instr.line)
            self._instruction(instr)
        self.last_labels[block.index] = function.label
        self._leave(block)
        if block.construct is None and loop is not None and block.parent is loop:
            self._latch(loop)

    def _make_phis(self, block: Block) -> None:
        function = self.function
        chunk: list[int] = []
        function.chunks.extend([chunk, []])
        for instr in block.phis:
            is_float = function.types.is_float(instr)
            self.phis.append(
                _Phi(instr, self.module.new_result(self.module.scalar(is_float, instr.bits)), chunk)
            )
            function.define(instr, self.phis[-1].number, is_float)

    def _fill(self, phi: _Phi) -> None:
        instr, block = phi.instr, phi.instr.block
        is_float = self.function.types.is_float(instr)
        type = self.module.scalar(is_float, instr.bits)
        sources: list[int] = []
        for edge, pred in enumerate(block.preds):
            sources.extend([self.function.use(instr.args[edge], is_float), self.last_labels[pred.index]])
        if block.index in self.latches:
            carried = sources[2] if len(sources) == 4 else self.module.value(spv.UNDEF, type, [])
            if len(sources) > 4:
                carried = self.module.new_result(type)
                self.latch_chunks[block.index].extend(encode(spv.PHI, [type, carried, *sources[2:]]))
            sources[2:] = [carried, self.latches[block.index]]
        phi.chunk.extend(encode(spv.PHI, [type, phi.number, *sources]))

    def _loop_header(self, loop: Loop) -> None:
        """The test comes later. Here it would be shorter, but Honeykrisp would unroll far larger loops."""
        function = self.function
        latch = self.latches[loop.header.index] = self.module.new_id()
        body = self.module.new_id()
        function.add(spv.LOOP_MERGE, [self.labels[loop.after.index], latch, _control(loop.unroll)])
        function.add(spv.BRANCH, [body])
        function.begin_block(body)

    def _latch(self, loop: Loop) -> None:
        function, header = self.function, loop.header.index
        function.begin_block(self.latches[header])
        self.latch_chunks[header] = []
        function.chunks.extend([self.latch_chunks[header], []])
        function.add(spv.BRANCH, [self.labels[header]])

    def _leave(self, block: Block) -> None:
        function, construct, succ = self.function, block.construct, block.succ
        if isinstance(construct, If):
            self._mark_line(construct.line)
            self._if(construct)
        elif succ is not None:
            is_back_edge = succ.index <= block.index
            function.add(spv.BRANCH, [self.latches[succ.index] if is_back_edge else self.labels[succ.index]])
        elif self.launch:
            function.add(spv.EMIT_MESH_TASKS, self.launch)
        else:
            function.add(
                spv.RETURN if block.parent is None and (block.preds or not block.index) else spv.UNREACHABLE,
                [],
            )

    def _if(self, branch: If) -> None:
        """An empty arm needs no block, unless both lead to the same place, where phis tell them apart."""
        arms: list[int] = []
        for arm in (branch.then_block, branch.else_block):
            succ = arm.succ
            is_empty = not arm.instrs and not arm.phis and arm.construct is None and arm.jump != CONTINUE
            if is_empty and succ is not None and self.labels[succ.index] not in arms:
                self.skipped.add(arm.index)
                self.last_labels[arm.index] = self.function.label
                arms.append(self.labels[succ.index])
            else:
                arms.append(self.labels[arm.index])
        self._branch(branch.condition, arms, self.labels[branch.after.index], branch.flatten)

    def _branch(self, condition: Instr, arms: list[int], merge: int, flatten: int) -> None:
        if condition.op is alu.INOT:  # shorter, and a driver then knows a loop's test for the source's
            condition, arms = condition.args[0], arms[::-1]
        self.function.add(spv.SELECTION_MERGE, [merge, _control(flatten)])
        self.function.add(spv.BRANCH_CONDITIONAL, [self.function.integer(condition), *arms])

    def _mark_line(self, position: int) -> None:
        file, line = position >> FILE_SHIFT, position & (1 << FILE_SHIFT) - 1
        if position == self.line or not line or file >= len(self.shader.files):
            return
        self.line = position
        self.function.add(spv.LINE, [self.module.string(self.shader.files[file]), line, 0])

    def _instruction(self, instr: Instr) -> None:
        function, op = self.function, instr.op
        if op is ELEMENT_OFFSET:
            function.define(instr, 0, False)  # computed if it is asked for
            if self.shader.original is None:
                function.integer(instr)  # IR text can chain more of them than may be computed recursively
        elif op.traits & ALU:
            arithmetic.write(function, instr)
        elif op is core.EXTRACT:
            pass  # the vector's instruction has defined it
        elif op.offset_operand >= 0:
            self.memory.write(instr)
        elif self.rays is not None and op in rays.OPS and not op.traits & KILLS_LANES:
            self.rays.write(instr)
        elif op.traits & TEXTURE:
            textures.write(function, self.resources, instr)
        elif stage.LOCATION in op.fields and instr.bits:
            self.stage.load_varying(instr)
        elif stage.LOCATION in op.fields:
            self.stage.store_output(instr)
        elif op is primitives.EMIT_VERTEX or op is primitives.END_PRIMITIVE:
            function.add(spv.EMIT_VERTEX if op is primitives.EMIT_VERTEX else spv.END_PRIMITIVE, [])
        elif op.traits & SYSTEM_VALUE or (op is stage.IS_HELPER and not self.demotes):
            self.stage.system_value(instr)
        elif op is stage.IS_HELPER:
            function.define(
                instr, function.emit(spv.IS_HELPER_INVOCATION, self.module.scalar(False, 1), []), False
            )
        elif op.traits & KILLS_LANES:
            self._kill(instr)
        elif op is core.LOAD_REGISTER or op is core.STORE_REGISTER:
            self._register(instr)
        elif op is memory.SSBO_SIZE:
            self.memory.buffer_size(instr)
        elif op is meshes.SET_MESH_OUTPUTS:
            function.add(spv.SET_MESH_OUTPUTS, [function.integer(count) for count in instr.args])
        elif op is meshes.LAUNCH_MESHES:
            self.launch = [function.integer(count) for count in instr.args] + self.memory.payload()
        elif op is stage.CLOCK:
            host.write_clock(function, instr)
        elif op is SPEC_CONSTANT:
            kind = self.shader.interface.spec_constants[instr.imm].kind
            self.module.type_of[self.spec_constants[instr.imm]] = self.module.number(kind, instr.bits)
            function.define_scalar(instr, self.spec_constants[instr.imm], kind)
        elif op is PRINTF:
            host.write_printf(function, instr)
        elif op is MATRIX_MUL_ADD:
            raise UnsupportedError("cooperative matrices cannot be written as SPIR-V from IR text")
        elif op in lanes.OPS:
            lanes.write(function, instr)
        else:
            raise UnsupportedError(f"{op.name} cannot be written as SPIR-V")

    def _register(self, instr: Instr) -> None:
        function, register = self.function, instr.get(core.REGISTER)
        is_float = function.types.register_is_float(register)
        if instr.bits:
            type = self.module.scalar(is_float, instr.bits)
            function.define(instr, function.emit(spv.LOAD, type, [self.registers[register]]), is_float)
        else:
            function.add(spv.STORE, [self.registers[register], function.use(instr.args[0], is_float)])

    def _kill(self, instr: Instr) -> None:
        function = self.function
        killed, after = self.module.new_id(), self.module.new_id()
        self._branch(instr.args[0], [killed, after], after, 0)
        function.begin_block(killed)
        if instr.op is stage.DEMOTE:
            self.module.need(caps.DEMOTE)
            function.add(spv.DEMOTE_TO_HELPER_INVOCATION, [])
            function.add(spv.BRANCH, [after])
        elif self.rays is not None and instr.op in rays.OPS:
            self.rays.end_any_hit(instr, after)
        else:
            function.add(spv.KILL, [])
        function.begin_block(after)
        self.line = 0
