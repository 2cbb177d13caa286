"""Slang source, and HLSL through Slang's compiler with the meaning that DXC would give it."""

from __future__ import annotations

import os
import re
from typing import Final

from tepui.files import read_text
from tepui.frontend.directives import INCLUDE, normalised, without_comments
from tepui.frontend.hlsl.packing import repack
from tepui.frontend.hlsl.registers import COUNTER, LOOSE_UNIFORMS, assign_bindings
from tepui.frontend.hlsl.respelling import COUNTER_SUFFIX, PACKING_WORDS, appendix, packs_by_rows, respelled
from tepui.frontend.hlsl.slang_tool import find_slang, run_slang
from tepui.frontend.outline import module_files
from tepui.frontend.shader import HLSL_STAGES, Shader, Source, SourceOptions
from tepui.frontend.spirv import enums
from tepui.frontend.words import Module, Op, decode_string, encode_string
from tepui.frontend.workspace import MissingToolError, ToolError, Workspace

_OUTPUT: Final = "out.spv"
_ADDED: Final = "<built in>"
_TO_SPIRV: Final = ("-target", "spirv", "-fvk-use-entrypoint-name", "-O0", "-o", _OUTPUT)
_BY_COLUMNS, _BY_ROWS = "-matrix-layout-column-major", "-matrix-layout-row-major"
_IMPORT: Final = re.compile(r'\b(?:import|__import|__include)\s+(?:"([^"\n]+)"|([\w.]+))\s*;')

# GLSL.std.450's Round, FMin, FMax and FClamp, and those that do as HLSL says with a half or a NaN.
_AS_IN_HLSL: Final = {1: 2, 37: 79, 40: 80, 43: 81}
_FMA: Final = 50  # which Slang uses for `mad` of integers too


def _debug_level(options: SourceOptions) -> str:
    """Level 1 has lines, and names for some values. Level 2 has every variable."""
    return "-g2" if options.symbols else "-g1"


def compile_slang(source: Source, options: SourceOptions) -> Shader:
    """With no entry point given, Slang compiles every function marked `[shader(...)]`."""
    if not (slang := find_slang()):
        raise MissingToolError("slangc is not on PATH: install it, or `pip install slangpy`", source.file)
    with Workspace(source.file, options) as workspace:
        name = workspace.add(normalised(source.text, source.file), source.file, "slang")
        folders = workspace.search_path(source.file)
        texts = [*workspace.texts, *_imported_texts("\n".join(workspace.texts), folders)]
        command = [name, *workspace.define_flags, *(f"-I{os.path.abspath(folder)}" for folder in folders)]
        if options.entry:
            command += ["-entry", options.entry, *(["-stage", _stage(source)] if source.stage else [])]
        try:
            run_slang(workspace, slang, *command, _BY_COLUMNS, _debug_level(options), *_TO_SPIRV)
        except ToolError as error:
            error.file = _as_given(error.file, folders)
            raise
        module = workspace.module(_OUTPUT)
    for string in module.each(Op.STRING):
        if (path := decode_string(string[2:])) != source.file and os.path.isfile(path):
            string[2:] = encode_string(_as_given(path, folders))
    assign_bindings(module, "\n".join(texts), renumber_unbound=False)
    return Shader(bytes(module), source.file, source.stage or None, options.entry, front_end="Slang")


def _as_given(path: str, folders: list[str]) -> str:
    """Slang names what it imports by an absolute path. The user's folders may be relative."""
    for folder in folders if os.path.isabs(path) else ():
        if path.startswith(start := os.path.join(os.path.abspath(folder), "")):
            return os.path.normpath(os.path.join(folder, path.removeprefix(start)))
    return path


def _imported_texts(text: str, folders: list[str]) -> list[str]:
    """The files that Slang will find for itself. Reading them also keeps outputs from replacing them."""
    texts: dict[str, str] = {}
    pending = [(text, folders[0])]
    while pending:
        text, own_folder = pending.pop()
        names = INCLUDE.findall(text)
        for quoted, dotted in _IMPORT.findall(text):
            names += module_files(quoted or dotted.replace(".", "/"))
        for path in (os.path.join(folder, name) for name in names for folder in (own_folder, *folders)):
            if os.path.isfile(path) and (key := os.path.realpath(path)) not in texts:
                texts[key] = without_comments(read_text(path))
                pending.append((texts[key], os.path.dirname(path)))
    return list(texts.values())


def _stage(source: Source) -> str:
    return HLSL_STAGES.get(source.stage, source.stage)


def hlsl_through_slang(slang: str, source: Source, options: SourceOptions, entry: str) -> Module:
    """`source` is normalised."""
    own = text = respelled(source.text)
    defines = {name: respelled(str(value)) for name, value in options.defines.items()}
    with Workspace(source.file, options._replace(defines=defines)) as workspace:
        name = workspace.add(own, source.file, "hlsl", respelled)
        flags = [*workspace.define_flags, "-entry", entry, "-stage", _stage(source)]
        if "#" in own or defines:
            text = run_slang(workspace, slang, name, *flags, "-E")
        flags += [_BY_ROWS if packs_by_rows(text, source.file) else _BY_COLUMNS]
        # Before SPIR-V 1.4, Slang makes a plain store of an exchange in a buffer.
        is_newer = "InterlockedExchange" in text or source.stage in ("task", "mesh")
        flags += ["-profile", "spirv_1_4" if is_newer else "spirv_1_3"]
        flags += [*(f"-D{word}=" for word in PACKING_WORDS), _debug_level(options), *_TO_SPIRV]
        text = re.sub("|".join(PACKING_WORDS), "", text)
        if more := appendix(text, source.file):
            name = workspace.add(f'{own}\n#line 1 "{_ADDED}"\n{more}', source.file, "hlsl", respelled)
        try:
            run_slang(workspace, slang, name, *flags)
        except ToolError as error:
            # In its HLSL a loop's variable outlives the loop, as before 2021, and may clash with the next.
            if "ambiguous reference" not in error.message:
                raise
            run_slang(workspace, slang, "-lang", "slang", name, *flags)
        module = workspace.module(_OUTPUT)
    _correct_operations(module)
    _restore_names(module)
    _drop_added_lines(module)
    _report_strides(module, repack(module, text))
    assign_bindings(module, text, renumber_unbound=True)
    return module


def _report_strides(module: Module, strides: dict[int, int]) -> None:
    """`GetDimensions` is a vector of a buffer's length and a constant."""
    lengths = {each[2]: each for each in module.each(Op.ARRAY_LENGTH)}
    arrays = {each[2]: each[3] for each in module.each(Op.ACCESS_CHAIN)}
    for vector in list(module.each(Op.COMPOSITE_CONSTRUCT)):
        length = lengths.get(vector[3])
        if length and (stride := strides.get(arrays.get(length[3], length[3]))):
            vector[4] = module.add_constant(length[1], stride)


def _drop_added_lines(module: Module) -> None:
    added = {each[1] for each in module.each(Op.STRING) if decode_string(each[2:]) == _ADDED}
    module.code = [each for each in module.code if each[0] != Op.LINE or each[1] not in added]


def _correct_operations(module: Module) -> None:
    maths = [each[1] for each in module.each(Op.EXT_INST_IMPORT) if decode_string(each[2:]) == "GLSL.std.450"]
    integers = {each[1] for each in module.each(Op.TYPE_INT)}
    integers |= {each[1] for each in module.each(Op.TYPE_VECTOR) if each[2] in integers}
    for call in [each for each in module.each(Op.EXT_INST) if each[3] in maths]:
        call[4] = _AS_IN_HLSL.get(call[4], call[4])
        if call[4] == _FMA and call[1] in integers:
            product = module.new_id()
            module.code.insert(module.code.index(call), [Op.I_MUL, call[1], product, *call[5:7]])
            call[:] = [Op.I_ADD, call[1], call[2], product, call[7]]


def _restore_names(module: Module) -> None:
    """Name resources as the source does, and those that it leaves unnamed as glslang does."""
    variables = {each[2] for each in module.each(Op.VARIABLE) if each[3] != enums.FUNCTION}
    for name in module.each(Op.NAME):
        text = decode_string(name[2:])
        if name[1] in variables:
            text = re.sub(rf"(\.counter|{COUNTER_SUFFIX})$", COUNTER, text.removesuffix(".elements"))
            name[2:] = encode_string("" if text == "globalParams" else text)
        elif found := re.fullmatch(r"(?:SLANG_ParameterGroup_)?(\w+)_std\d+", text):
            name[2:] = encode_string(LOOSE_UNIFORMS if found[1] == "GlobalParams" else found[1])
