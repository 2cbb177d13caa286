"""Reads one entry point of a SPIR-V module into a shader."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final

from tepui.errors import LimitError, TepuiError, UnsupportedError
from tepui.frontend.spirv import (
    atomics,
    control,
    enums,
    heaps,
    instructions,
    memory,
    meshes,
    ray_data,
    shares,
    specialization,
    variables,
    varyings,
)
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import is_specialized
from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.declarations import SpecValue, TypeReader, declare_constant
from tepui.frontend.spirv.entry import EntryPoint, check_capabilities, choose_entry_point, read_modes
from tepui.frontend.spirv.grammar import name_of
from tepui.frontend.spirv.indexing import find_indexed_variables
from tepui.frontend.spirv.module import Module
from tepui.ir.builder import Builder
from tepui.ir.interface import TASK, WORKGROUP_STAGES, Interface
from tepui.ir.nodes import FILE_SHIFT, LINE_AND_FILE, Shader
from tepui.ir.original import Original
from tepui.ir.spread import PLAIN
from tepui.ir.symbols import Symbols

_LISTS_EVERY_VARIABLE: Final = 0x10400  # from this version on, an entry point's interface does


def read_spirv(
    data: bytes,
    entry: str = "",
    spec: Mapping[int, SpecValue] | None = None,
    *,
    stage: str = "",
    subgroup_size: int = 0,
    stage_sizes: Mapping[str, int] | None = None,
    prepare: Callable[[Builder], None] | None = None,
    drop_in: bool = False,
    keep_spec: bool = False,
    keep_calls: bool = False,
    symbols: bool = False,
    doubles: bool = True,
    spread: int = PLAIN,
    check_stage: Callable[[str], None] | None = None,
) -> Shader:
    """Translates the entry point of that name and stage; either may be left out where one is enough.

    `spec` sets specialization constants, and may name some that the module lacks. A known `subgroup_size`
    gives shorter code for ballots. `prepare` gets the builder once the float controls are known and before
    any code is built, to set the shader's float mode or a simplifier. Without `doubles`, fp64 is refused.
    `spread` says how the lanes share a cooperative matrix, or refuses those: see `ir/spread.py`.
    `check_stage` may refuse the stage before anything else is read. `stage_sizes` has the subgroup size of
    each stage that has its own.

    `drop_in` notes what the `spirv` target needs to keep the module's declarations. With it, `keep_spec`
    leaves open the specialization constants that `spec` does not set.

    With `keep_calls`, each source position also says which inlined call it is in. So it does with `symbols`,
    which gives a shader for the debugger: see `ir/symbols.py`.
    """
    module = Module(data)
    entry_point = choose_entry_point(module, entry, stage)
    if check_stage is not None:
        check_stage(entry_point.stage)
    check_capabilities(module)
    builder = Builder(Shader(Interface(entry_point.stage, entry_point.name)), len(module.cursor.words) // 8)
    builder.call = 0 if keep_calls or symbols else -1
    builder.shader.symbols = Symbols() if symbols else None
    builder.shader.spread = spread
    context = Context(module, builder, (stage_sizes or {}).get(entry_point.stage, subgroup_size))
    context.has_doubles = doubles
    if drop_in:
        builder.shader.original = context.original = Original(data, entry_point.at)
        context.keeps_spec = keep_spec
    try:
        variable_positions = _declare_types_and_constants(context, dict(spec or {}))
        if context.has_matrices or context.heap_views:
            _keep_module(context, entry_point)
        read_modes(context, entry_point, list(spec or {}))
        if context.has_matrices:
            shares.require_whole_subgroups(context)
        builder.shader.flushed = context.interface.denormals_flushed
        if prepare is not None:
            prepare(builder)
        control.check_calls(context, module.functions[entry_point.function])
        find_indexed_variables(context)
        if context.original is not None:
            functions = module.functions
            context.original.functions = [number for number in functions if functions[number].inlined_count]
            specialization.open_constants(context, entry_point.function)
        _declare_variables(context, entry_point, variable_positions)
        _build(context, entry_point)
    except TepuiError as error:
        _add_place(context, error)
        raise
    return builder.finish()


def _keep_module(context: Context, entry: EntryPoint) -> None:
    """The IR fixes how the lanes share a matrix, which is the driver's choice. So no code is written from it.

    Nor has it descriptor heaps. It is only interpreted, with the constants' present values.
    """
    context.shader.kept_module = context.original or Original(context.cursor.data, entry.at)
    context.shader.original = context.original = None
    context.keeps_spec = False
    context.open, context.open_declarations = {}, []
    for type in context.types:
        if type is not None:
            type.open_by, type.open_length = "", 0


def _add_place(context: Context, error: TepuiError) -> None:
    if not error.place and isinstance(error, LimitError):
        error.place = context.cursor.place()
    file, line = divmod(context.builder.line & LINE_AND_FILE, 1 << FILE_SHIFT)
    if line:
        error.message += f" (at {context.shader.files[file]}:{line})"


def _declare_types_and_constants(context: Context, spec: dict[int, SpecValue]) -> list[int]:
    """Returns the positions of the variables."""
    cursor = context.cursor
    type_reader = TypeReader(context)
    variable_positions: list[int] = []
    for at in context.module.declarations:
        opcode = cursor.seek(at)
        declares_type = spv.TYPE_VOID <= opcode <= spv.TYPE_FORWARD_POINTER or (
            opcode > spv.UNREACHABLE and name_of("Op", opcode).startswith("OpType")
        )
        is_noted = context.original is not None and is_specialized(opcode)
        words = cursor.words_from(0) if is_noted else None  # folding an operation changes them
        try:
            if opcode > spv.UNREACHABLE and opcode in heaps.DECLARATIONS:
                heaps.declare(context, opcode)
            elif declares_type:
                type_reader.declare(opcode)
            elif opcode == spv.VARIABLE:
                variable_positions.append(at)
            elif opcode == spv.SPEC_CONSTANT_OP:
                _fold_operation(context)
            elif opcode in (spv.UNDEF, spv.EXT_INST, spv.EXT_INST_WITH_FORWARD_REFS):
                _fold(context, opcode)
            elif not declare_constant(context, opcode, spec):
                raise cursor.unsupported(f"instruction {name_of('Op', opcode)} outside a function")
            if words is not None:
                specialization.note_constant(context, at, words, spec)
        except UnsupportedError as error:
            _refuse(context, error, cursor.id(1 if declares_type else 2))
    return variable_positions


def _refuse(context: Context, error: UnsupportedError, number: int) -> None:
    """What only another entry point uses is no reason to refuse this one."""
    if len(context.module.entry_points) == 1:
        raise error
    context.refused[number] = error


def _fold_operation(context: Context) -> None:
    """Reads `OpSpecConstantOp %type %id Op...` as `Op %type %id ...`."""
    cursor = context.cursor
    at, size, opcode = cursor.at, cursor.size, cursor.word(3) & 0xFFFF
    original = cursor.words[at : at + 4]
    if not (spv.VECTOR_SHUFFLE <= opcode <= spv.COMPOSITE_INSERT or spv.CONVERT_F_TO_U <= opcode <= spv.NOT):
        raise cursor.invalid(f"{name_of('Op', opcode)} cannot make a constant")
    cursor.words[at + 1 : at + 4] = [size - 1 << 16 | opcode, original[1], original[2]]
    _fold(context, cursor.seek(at + 1))


def _fold(context: Context, opcode: int) -> None:
    instructions.translate(context, opcode)
    if context.shader.entry.instrs:
        raise context.cursor.unsupported("a constant that is computed from an undefined value")


def _declare_variables(context: Context, entry: EntryPoint, positions: list[int]) -> None:
    """Resources are kept whether used or not, as they make up the layout that the application expects."""
    cursor, module = context.cursor, context.module
    shares_module = len(module.entry_points) > 1
    used = entry.variables
    if cursor.version < _LISTS_EVERY_VARIABLE and (shares_module or _has_shared_memory(context, positions)):
        used = used | _mentioned(context, positions)
    if context.open:  # shared arrays of an open length come after the others
        last = [at for at in positions if _is_open_shared(context, at)]
        positions = [at for at in positions if not _is_open_shared(context, at)] + last
    for at in positions:
        cursor.seek(at)
        number, storage = cursor.id(2), cursor.word(3)
        if number not in used:
            if storage in (enums.INPUT, enums.OUTPUT, enums.TASK_PAYLOAD, enums.WORKGROUP):
                continue
            if shares_module and (storage == enums.PUSH_CONSTANT or cursor.version >= _LISTS_EVERY_VARIABLE):
                continue
        try:
            variables.declare(context)
        except UnsupportedError as error:
            _refuse(context, error, number)


def _is_open_shared(context: Context, at: int) -> bool:
    context.cursor.seek(at)
    pointer = context.types[context.cursor.id(1)]
    return pointer is not None and pointer.storage == enums.WORKGROUP and pointer.element.open_by != ""


def _has_shared_memory(context: Context, positions: list[int]) -> bool:
    for at in positions:
        context.cursor.seek(at)
        if context.cursor.word(3) == enums.WORKGROUP:
            return context.interface.stage in WORKGROUP_STAGES
    return False


def _mentioned(context: Context, positions: list[int]) -> set[int]:
    """The variables whose id is a word of a function that runs. A literal may add one too many."""
    cursor = context.cursor
    words: set[int] = set()
    for function in context.module.functions.values():
        if function.inlined_count:
            words.update(cursor.words[function.at : function.end])
    mentioned: set[int] = set()
    for at in positions:
        cursor.seek(at)
        if cursor.id(2) in words and cursor.word(3) != enums.INPUT and cursor.word(3) != enums.OUTPUT:
            mentioned.add(cursor.id(2))
    return mentioned


def _build(context: Context, entry: EntryPoint) -> None:
    context.in_function = True
    if context.clears_shared:
        original = context.original
        if context.interface.open_axes or (original is not None and original.open_shared):
            raise context.cannot_keep(context.interface.open_size, "sizes a shader that clears shared memory")
        atomics.clear_shared_memory(context)
    function = context.module.functions[entry.function]
    if entry.stage == TASK:
        meshes.begin_task(context, function)
    control.build(context, function)
    if entry.stage == TASK:
        meshes.end_task(context)
    context.cursor.seek(entry.at)
    varyings.store_outputs(context)
    ray_data.hand_back(context)
    memory.mark_read_only(context)
    context.builder.line = 0
    context.origins.check()
