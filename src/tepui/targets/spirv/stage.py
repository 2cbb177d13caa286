"""The entry point: its inputs, outputs, built-ins and execution modes."""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.types import varying_at
from tepui.errors import TepuiError
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.entry import STAGES
from tepui.frontend.spirv.varyings import BUILT_IN_VARYINGS, SYSTEM_VALUES
from tepui.ir import interface
from tepui.ir.interface import COMPUTE, FRAGMENT, Varying
from tepui.ir.nodes import Instr
from tepui.ir.ops import core, stage
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv.function import Function, component_of
from tepui.targets.spirv.module import encode, string_words

_BUILT_IN_OF_OP: Final = {
    **{value.op: built_in for built_in, value in SYSTEM_VALUES.items() if value.op is not None},
    stage.SUBGROUP_SIZE: enums.SUBGROUP_SIZE,
}
_BUILT_IN_AT: Final = {
    location + step: built_in
    for built_in, (location, count) in BUILT_IN_VARYINGS.items()
    for step in range((count + 3) // 4)
}
_ARRAYS: Final = (enums.CLIP_DISTANCE, enums.CULL_DISTANCE, enums.SAMPLE_MASK)
_CAPABILITIES: Final = {
    enums.CLIP_DISTANCE: caps.CLIP_DISTANCE,
    enums.CULL_DISTANCE: caps.CULL_DISTANCE,
    enums.PRIMITIVE_ID: caps.GEOMETRY,
    enums.VIEWPORT_INDEX: caps.MULTI_VIEWPORT,
    enums.FRAG_STENCIL_REF: caps.STENCIL_EXPORT,
    enums.VIEW_INDEX: caps.MULTIVIEW,
    **dict.fromkeys([enums.SAMPLE_ID, enums.SAMPLE_POSITION], caps.SAMPLE_RATE_SHADING),
    **dict.fromkeys([enums.BASE_VERTEX, enums.BASE_INSTANCE, enums.DRAW_INDEX], caps.DRAW_PARAMETERS),
    **dict.fromkeys(range(enums.SUBGROUP_SIZE, enums.SUBGROUP_LOCAL_INVOCATION_ID + 1), caps.SUBGROUPS),
}
_QUALIFIERS: Final = {
    "flat": enums.FLAT,
    "noperspective": enums.NO_PERSPECTIVE,
    "centroid": enums.CENTROID,
    "sample": enums.SAMPLE,
}


@final
class _Variable:
    def __init__(self, number: int, storage: int, kind: str, bits: int, count: int) -> None:
        self.number = number
        self.storage = storage
        self.kind = kind
        self.bits = bits
        self.count = count
        self.first = 0  # 4 * location + component
        self.is_array = False


@final
class Stage:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.module = function.module
        self.interface = function.shader.interface
        self.variables: list[_Variable] = []
        self.built_ins: dict[int, _Variable] = {}  # outputs by the complement of their number
        self.of_varying: dict[Varying, _Variable] = {}
        for storage, varyings in (
            (enums.INPUT, self.interface.inputs),
            (enums.OUTPUT, self.interface.outputs),
        ):
            for varying in varyings:
                self.of_varying[varying] = self._declare(storage, varying, varyings)

    def _variable(self, storage: int, kind: str, bits: int, count: int, is_array: bool) -> _Variable:
        module = self.module
        scalar = module.number(kind, bits)
        number = module.variable(
            storage, module.array(scalar, count) if is_array else module.vector(scalar, count)
        )
        self.variables.append(_Variable(number, storage, kind, bits, count))
        self.variables[-1].is_array = is_array
        return self.variables[-1]

    def _declare(self, storage: int, varying: Varying, others: list[Varying]) -> _Variable:
        module = self.module
        built_in = _BUILT_IN_AT.get(varying.location, -1)
        if built_in >= 0:
            start = BUILT_IN_VARYINGS[built_in][0]
            same = [other for other in others if _BUILT_IN_AT.get(other.location) == built_in]
            count = max([(other.location - start) * 4 + other.component + other.count for other in same])
            variable = self._built_in(storage, built_in, varying.kind, 32, count)
            variable.first = start * 4
        else:
            variable = self._variable(storage, varying.kind, varying.bits, varying.count, False)
            variable.first = varying.location * 4 + varying.component
            self._place(variable, varying)
        if varying.invariant and storage == enums.OUTPUT and variable.first // 4 == varying.location:
            module.decorate(variable.number, enums.INVARIANT)
        return variable

    def _place(self, variable: _Variable, varying: Varying) -> None:
        module, number = self.module, variable.number
        is_colour = self.interface.stage == FRAGMENT and variable.storage == enums.OUTPUT
        module.name(number, varying.name)
        if is_colour and self.interface.dual_source and varying.location == 1:
            module.decorate(number, enums.LOCATION, 0)
            module.decorate(number, enums.INDEX, 1)
        else:
            module.decorate(number, enums.LOCATION, varying.location)
        if varying.component:
            module.decorate(number, enums.COMPONENT, varying.component)
        if varying.bits == 16:
            module.need(caps.INPUT_OUTPUT_16)
        if (self.interface.stage == FRAGMENT) == (variable.storage == enums.INPUT):
            for qualifier in (varying.interpolation, varying.sampling):
                if qualifier in _QUALIFIERS:
                    module.decorate(number, _QUALIFIERS[qualifier])
            if varying.sampling == "sample":
                module.need(caps.SAMPLE_RATE_SHADING)

    def _built_in(self, storage: int, built_in: int, kind: str, bits: int, count: int) -> _Variable:
        module = self.module
        key = built_in if storage == enums.INPUT else ~built_in
        if key not in self.built_ins:
            variable = self.built_ins[key] = self._variable(storage, kind, bits, count, built_in in _ARRAYS)
            module.decorate(variable.number, enums.BUILT_IN, built_in)
            if built_in in _CAPABILITIES:
                module.need(_CAPABILITIES[built_in])
            if built_in == enums.LAYER or built_in == enums.VIEWPORT_INDEX:
                module.need(caps.GEOMETRY if storage == enums.INPUT else caps.VIEWPORT_INDEX_LAYER)
            if self.interface.stage == FRAGMENT and storage == enums.INPUT and kind != "float" and bits == 32:
                module.decorate(variable.number, enums.FLAT)
        return self.built_ins[key]

    def _pointer(self, variable: _Variable, index: int) -> int:
        if variable.count == 1 and not variable.is_array:
            return variable.number
        type = self.module.pointer(variable.storage, self.module.number(variable.kind, variable.bits))
        return self.function.emit(spv.ACCESS_CHAIN, type, [variable.number, self.module.u32(index)])

    def _load(self, value: Instr, variable: _Variable, index: int) -> None:
        type = self.module.number(variable.kind, variable.bits)
        loaded = self.function.emit(spv.LOAD, type, [self._pointer(variable, index)])
        self.function.define_scalar(value, loaded, variable.kind)

    def system_value(self, instr: Instr) -> None:
        built_in = _BUILT_IN_OF_OP[instr.op]
        kind = "float" if instr.op.result_type == "f" else "uint"
        variable = self._built_in(enums.INPUT, built_in, kind, instr.bits, SYSTEM_VALUES[built_in].count)
        self._load(instr, variable, instr.get(core.COMPONENT))

    def _varying(self, varyings: list[Varying], access: Instr, index: int) -> tuple[Varying, int]:
        """The varying of a component of the access, and that component's index in the varying's variable."""
        location, component = access.get(stage.LOCATION), access.get(core.COMPONENT) + index
        varying = varying_at(varyings, location, component)
        if varying is None:
            raise TepuiError(f"component {component} of location {location} is used but not declared")
        return varying, location * 4 + component - self.of_varying[varying].first

    def load_input(self, instr: Instr) -> None:
        function = self.function
        for value in function.components(instr):
            varying, index = self._varying(self.interface.inputs, instr, component_of(value))
            variable = self.of_varying[varying]
            if instr.op is stage.LOAD_INPUT_AT_OFFSET:
                name, operands = "InterpolateAtOffset", [function.gather(instr.args, "float")]
            elif instr.op is stage.LOAD_INPUT_AT_SAMPLE:
                name, operands = "InterpolateAtSample", [function.integer(instr.args[0])]
            elif instr.get(stage.SAMPLING) == stage.AT_CENTROID and varying.sampling != "centroid":
                name, operands = "InterpolateAtCentroid", []
            else:
                self._load(value, variable, index)
                continue
            self.module.need(caps.INTERPOLATION_FUNCTION)
            type = self.module.scalar(True, value.bits)
            function.define(
                value, function.glsl(name, type, [self._pointer(variable, index), *operands]), True
            )

    def store_output(self, instr: Instr) -> None:
        function, data = self.function, instr.args
        position = 0
        while position < len(data):
            varying, index = self._varying(self.interface.outputs, instr, position)
            variable = self.of_varying[varying]
            is_whole = index == 0 and not variable.is_array and position + variable.count <= len(data)
            values = data[position : position + (variable.count if is_whole else 1)]
            pointer = variable.number if is_whole else self._pointer(variable, index)
            function.add(spv.STORE, [pointer, function.gather(values, variable.kind)])
            position += len(values)

    def declare_entry_point(self, main: int) -> None:
        shader = self.interface
        model = next(model for model, name in STAGES.items() if name == shader.stage)
        variables = [variable.number for variable in self.variables]
        words = self.module.entry_point
        words.extend(encode(spv.ENTRY_POINT, [model, main, *string_words(shader.entry), *variables]))
        for mode in self._modes():
            words.extend(encode(spv.EXECUTION_MODE, [main, *mode]))

    def _modes(self) -> list[list[int]]:
        shader = self.interface
        modes = [[enums.LOCAL_SIZE, *shader.workgroup_size]] if shader.stage == COMPUTE else []
        locations = [varying.location for varying in shader.outputs]
        for mode, applies in (
            (enums.ORIGIN_UPPER_LEFT, shader.stage == FRAGMENT),
            (enums.EARLY_FRAGMENT_TESTS, shader.early_fragment_tests),
            (enums.DEPTH_REPLACING, interface.DEPTH in locations),
            (enums.STENCIL_REF_REPLACING, interface.STENCIL in locations),
        ):
            modes.extend([[mode]] if applies else [])
        for mode, capability, sizes in (
            (enums.DENORM_PRESERVE, caps.DENORM_PRESERVE, shader.denormals_kept),
            (enums.DENORM_FLUSH_TO_ZERO, caps.DENORM_FLUSH_TO_ZERO, shader.denormals_flushed),
            (
                enums.SIGNED_ZERO_INF_NAN_PRESERVE,
                caps.SIGNED_ZERO_INF_NAN_PRESERVE,
                shader.special_values_kept,
            ),
        ):
            for bits in (16, 32):
                if sizes & bits:
                    self.module.need(capability)
                    modes.append([mode, bits])
        return modes
