"""Atomics and barriers."""

from __future__ import annotations

from typing import Final

from tepui.frontend.spirv import enums, memory, types, values
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import COHERENT, VOLATILE, Context, Handler
from tepui.frontend.spirv.values import Pointer
from tepui.ir.interface import TESS_CONTROL, WORKGROUP_STAGES
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage, textures
from tepui.ir.ops import memory as mem
from tepui.ir.ops.op import SPACE_GLOBAL, SPACE_IMAGE, SPACE_SHARED, SPACE_SSBO

OPERATIONS: Final = {
    spv.ATOMIC_I_ADD: "add",
    spv.ATOMIC_S_MIN: "imin",
    spv.ATOMIC_U_MIN: "umin",
    spv.ATOMIC_S_MAX: "imax",
    spv.ATOMIC_U_MAX: "umax",
    spv.ATOMIC_AND: "and",
    spv.ATOMIC_OR: "or",
    spv.ATOMIC_XOR: "xor",
    spv.ATOMIC_EXCHANGE: "xchg",
    spv.ATOMIC_COMPARE_EXCHANGE: "cmpxchg",
    spv.ATOMIC_F_ADD: "fadd",
    spv.ATOMIC_F_MIN: "fmin",
    spv.ATOMIC_F_MAX: "fmax",
}

_RELEASES: Final = enums.RELEASE | enums.ACQUIRE_RELEASE | enums.SEQUENTIALLY_CONSISTENT
_ACQUIRES: Final = enums.ACQUIRE | enums.ACQUIRE_RELEASE | enums.SEQUENTIALLY_CONSISTENT
_SCOPES: Final = {
    enums.SCOPE_INVOCATION: mem.SCOPE_NONE,
    enums.SCOPE_SUBGROUP: mem.SCOPE_SUBGROUP,
    enums.SCOPE_WORKGROUP: mem.SCOPE_WORKGROUP,
}
_FLOAT_ARITHMETIC: Final = [opcode for opcode, name in OPERATIONS.items() if name.startswith("f")]


def _scope(context: Context, index: int) -> int:
    return _SCOPES.get(context.constant(index), mem.SCOPE_DEVICE)


def _spaces(context: Context, semantics: int) -> int:
    spaces = SPACE_SSBO | SPACE_GLOBAL if semantics & enums.UNIFORM_MEMORY else 0
    if semantics & enums.WORKGROUP_MEMORY and context.interface.stage in WORKGROUP_STAGES:
        spaces |= SPACE_SHARED
    return spaces | (SPACE_IMAGE if semantics & enums.IMAGE_MEMORY else 0)


def _barrier(context: Context, execution: int, scope: int, spaces: int) -> None:
    if not spaces or not scope:
        scope = spaces = 0
    if execution or spaces:
        fields = mem.EXECUTION_SCOPE.of(execution) | mem.MEMORY_SCOPE.of(scope) | mem.SPACES.of(spaces)
        context.builder.emit(mem.SYNC, 0, 1, [], fields)


def _control_barrier(context: Context) -> None:
    execution, scope = _scope(context, 1), _scope(context, 2)
    spaces = _spaces(context, context.constant(3))
    if execution >= mem.SCOPE_WORKGROUP:
        has_workgroup = context.interface.stage in WORKGROUP_STAGES
        if not has_workgroup and context.interface.stage != TESS_CONTROL:
            raise context.cursor.invalid(f"a {context.interface.stage} shader has no workgroup to wait for")
        execution = mem.SCOPE_WORKGROUP
        # Old versions of glslang wrote GLSL's barrier() without its memory semantics.
        if has_workgroup and not spaces:
            scope, spaces = execution, SPACE_SHARED
    _barrier(context, execution, scope, spaces)


def _memory_barrier(context: Context) -> None:
    _barrier(context, mem.SCOPE_NONE, _scope(context, 1), _spaces(context, context.constant(2)))


def _order(context: Context, index: int, pointer: Pointer, wanted: int) -> None:
    """The barrier that an atomic's semantics ask for before or after it. `index` is that of its scope."""
    semantics = context.constant(index + 1)
    if semantics & wanted:
        own = SPACE_IMAGE if pointer.root.atomic is None else pointer.root.atomic.space
        _barrier(context, mem.SCOPE_NONE, _scope(context, index), _spaces(context, semantics) | own)


def _target(context: Context, index: int) -> Pointer:
    pointer = context.pointer(index)
    type = pointer.pointee
    if (type.kind != types.INT and type.kind != types.FLOAT) or (
        pointer.root.atomic is None and pointer.root.kind != values.TEXEL
    ):
        raise context.mismatch(index)
    if type.bits == 64 and type.kind == types.FLOAT and context.cursor.opcode in _FLOAT_ARITHMETIC:
        raise context.cursor.unsupported("atomic arithmetic on a double")
    if type.bits < 32:
        raise context.cursor.unsupported(f"an atomic on {type.bits} bits")
    return pointer


def _update(context: Context, pointer: Pointer, operation: str, data: list[Instr]) -> Instr:
    root = pointer.root
    fields = mem.ATOMIC.of(mem.ATOMIC.names.index(operation))
    if root.kind != values.TEXEL:
        return memory.access(context, memory.ATOMIC, pointer, data, fields)[0]
    context.written.add(mem.BINDING.get(root.immediate))
    return context.builder.emit(textures.IMAGE_ATOMIC, 32, 1, root.texel + data, root.immediate | fields)


def _volatile(pointer: Pointer) -> Pointer:
    pointer = pointer.copy()
    pointer.access |= COHERENT | VOLATILE | mem.INDIVISIBLE.of(1)
    return pointer


def _atomic(context: Context) -> None:
    b = context.builder
    opcode = context.cursor.opcode
    result = context.result_type()
    pointer = _target(context, 3)
    if pointer.pointee.shape != result.shape:
        raise context.mismatch(3)
    _order(context, 4, pointer, _RELEASES)
    if opcode == spv.ATOMIC_LOAD and pointer.root.kind != values.TEXEL:
        old = memory.load(context, _volatile(pointer))[0]
    elif opcode == spv.ATOMIC_LOAD:
        old = _update(context, pointer, "or", [context.zero])
    elif opcode == spv.ATOMIC_I_INCREMENT or opcode == spv.ATOMIC_I_DECREMENT:
        old = _update(
            context, pointer, "add", [b.const(result.bits, 1 if opcode == spv.ATOMIC_I_INCREMENT else -1)]
        )
    elif opcode == spv.ATOMIC_I_SUB:
        old = _update(context, pointer, "add", [b.alu(alu.INEG, context.parts(6, result)[0])])
    elif opcode == spv.ATOMIC_COMPARE_EXCHANGE:
        old = _update(context, pointer, "cmpxchg", context.parts(7, result) + context.parts(8, result))
    else:
        if OPERATIONS[opcode].startswith("f") and result.kind != types.FLOAT:
            raise context.mismatch(1)
        old = _update(context, pointer, OPERATIONS[opcode], context.parts(6, result))
    _order(context, 4, pointer, _ACQUIRES)
    context.define(result, [old])


def _atomic_store(context: Context) -> None:
    pointer = _target(context, 1)
    data = context.parts(4, pointer.pointee)
    _order(context, 2, pointer, _RELEASES)
    if pointer.root.kind == values.TEXEL:
        _update(context, pointer, "xchg", data)
    else:
        memory.store(context, _volatile(pointer), data)


def clear_shared_memory(context: Context) -> None:
    """Each invocation clears its share of the words, and waits for the others."""
    b = context.builder
    size, step = context.interface.shared_bytes, context.interface.invocations() * 4
    offset = b.variable(32)
    b.write(offset, b.alu(alu.IMUL, b.emit(stage.LOCAL_INDEX, 32, 1, [], 0), b.u32(4)))
    b.begin_loop()
    b.begin_if(b.alu(alu.UGE, b.read(offset), b.u32(size)))
    b.break_loop()
    b.end_if()
    b.emit(mem.STORE_SHARED, 0, 1, [b.read(offset), context.zero], mem.ALIGN.of(2))
    b.write(offset, b.alu(alu.IADD, b.read(offset), b.u32(step)))
    b.end_loop()
    _barrier(context, mem.SCOPE_WORKGROUP, mem.SCOPE_WORKGROUP, SPACE_SHARED)


HANDLERS: Final[dict[int, Handler]] = {
    **dict.fromkeys(OPERATIONS, _atomic),
    spv.ATOMIC_LOAD: _atomic,
    spv.ATOMIC_I_INCREMENT: _atomic,
    spv.ATOMIC_I_DECREMENT: _atomic,
    spv.ATOMIC_I_SUB: _atomic,
    spv.ATOMIC_STORE: _atomic_store,
    spv.CONTROL_BARRIER: _control_barrier,
    spv.MEMORY_BARRIER: _memory_barrier,
}
