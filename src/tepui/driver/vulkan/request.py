"""From a module and its settings to the pipeline that a driver is asked to compile, and its answer."""

from __future__ import annotations

import base64
from typing import Final, NamedTuple

from tepui.driver.modules import Module
from tepui.driver.settings import Settings, for_target, target_options
from tepui.driver.vulkan import stand_ins
from tepui.driver.vulkan.process import Connection, Json
from tepui.driver.vulkan.reflection import INPUT, MALFORMED, OUTPUT, TASK_PAYLOAD, Reflection, Slot
from tepui.errors import TepuiError, UnsupportedError, UsageError, blaming
from tepui.ir.interface import COMPUTE, FRAGMENT, VERTEX
from tepui.ir.state import VERTEX_LOCATIONS, DataFormat, PipelineState, stage_after
from tepui.limits import COLOUR_TARGETS
from tepui.targets.description import Description
from tepui.targets.posing import Executable
from tepui.targets.registry import description_of, descriptions, find_target

SECONDS: Final = 120.0  # for one shader
_MOST_SETS: Final = 32
_MOST_DESCRIPTORS: Final = 1 << 20  # in one binding
_RAY_TRACING: Final = 0x100  # and the stages above it
_R32_UINT, _R64_UINT = 98, 110  # VkFormat: signed and float follow, and then the same with more components
_KINDS: Final = ("uint", "int", "float")
_LIBRARIES: Final = "VK_EXT_graphics_pipeline_library"
# By SPIR-V capability. Without these a driver may compile such a module to nonsense, and say nothing.
_NEEDS: Final = {
    6022: "VK_KHR_cooperative_matrix",
    4472: "VK_KHR_ray_query",
    4479: "VK_KHR_ray_tracing_pipeline",
    5283: "VK_EXT_mesh_shader",
}


class Answer(NamedTuple):
    stage: str
    entry: str
    workgroup: list[int] | None
    device: str
    compiler: str  # the driver's name and version
    executables: list[Executable]
    milliseconds: float


def _connection(chip: Description, settings: Settings, stage: str) -> Connection:
    if stage_after(stage, settings.state):
        raise UsageError("a driver cannot be asked about a shader with --next-stage")
    return Connection(chip, stage, _wave(chip, settings), settings.state.robust_buffer_access)


def _wave(chip: Description, settings: Settings) -> int:
    """As our own code has it, where there is a choice."""
    wave = for_target(settings, chip.name).wave
    if chip.posing and chip.posing.chooses_wave:
        return wave
    return (wave or chip.waves[0]) if len(chip.waves) > 1 else 0


def check_driver(target: str, settings: Settings) -> str:
    """The driver's name and version. Raises UsageError if the target has none, or it is not installed."""
    chip = description_of(target)
    if not (chip.posing or chip.on_driver):
        able = ", ".join(name for name, each in descriptions().items() if each.posing or each.on_driver)
        raise UsageError(f"no driver compiles for {target}: --driver takes {able}")
    if chip.posing:
        find_target(target).check_options(target_options(settings, target))
    elif for_target(settings, target).wave:
        raise UsageError(f"the target {target} leaves the wave size to the driver")
    return str(_connection(chip, settings, COMPUTE).about()["driver"])


def _reflect(module: Module, settings: Settings) -> Reflection:
    if not isinstance(module.code, bytes):
        raise UsageError("a driver cannot read Tepui's IR: make SPIR-V of it first, with -t spirv")
    return Reflection(module.code, module.entry, module.stage, settings.spec)


def _format(slot: Slot, given: DataFormat | None, what: str, components: int) -> int:
    if given and (given.read_as != slot.kind or slot.bits == 64):
        raise UsageError(f"the {what} at location {slot.location} cannot have the format {given.name}")
    first = _R64_UINT if slot.bits == 64 else _R32_UINT
    return given.number if given else first + 3 * (components - 1) + _KINDS.index(slot.kind)


def _vertex_input(vertex: Reflection | None, state: PipelineState) -> Json:
    """One buffer, with location L at byte 16 L."""
    slots = sorted(vertex.slots(INPUT) if vertex else [], key=lambda slot: slot.component)
    if any(slot.location >= VERTEX_LOCATIONS for slot in slots):
        raise UnsupportedError(f"more than {VERTEX_LOCATIONS} vertex attributes")
    formats = {
        slot.location: _format(slot, state.attribute_at(slot.location), "input", slot.component + slot.length)
        for slot in slots
    }
    ends = [slot.location + 1 + (slot.length * slot.bits > 128) for slot in slots]
    return {"attributes": sorted(formats.items()), "stride": 16 * max(ends, default=0)}


def _colours(fragment: Reflection | None, state: PipelineState) -> list[int]:
    slots = [slot for slot in (fragment.slots(OUTPUT) if fragment else []) if slot.location < COLOUR_TARGETS]
    formats = {slot.location: _format(slot, state.colour_at(slot.location), "output", 4) for slot in slots}
    return [formats.get(location, 0) for location in range(max(formats, default=-1) + 1)]


def _sets(stages: list[Reflection], unsized: int) -> list[list[list[int]]]:
    found: dict[tuple[int, int], tuple[int, int]] = {}
    for each in stages:
        each.add_bindings(found, unsized)
    count = max([number + 1 for number, _ in found], default=0)
    if count > _MOST_SETS or any(length > _MOST_DESCRIPTORS for _, length in found.values()):
        raise UnsupportedError("it has more descriptor sets or descriptors than a driver takes")
    return [[[at, *found[own, at]] for own, at in sorted(found) if own == number] for number in range(count)]


def _request(module: Module, main: Reflection, chip: Description, settings: Settings, about: Json) -> Json:
    stages, state, posing = [main], settings.state, chip.posing
    for capability, extension in _NEEDS.items():
        if capability in main.capabilities and extension not in about["extensions"]:
            raise UnsupportedError(f"{about['device']} lacks {extension}")
    alone = bool(posing and posing.alone and _LIBRARIES in about["extensions"] and not module.partner)
    if module.partner:
        stages.append(_reflect(module.partner, settings))
    elif main.stage == "mesh" and alone and any(at == TASK_PAYLOAD for at, _ in main.variables.values()):
        stages.append(stand_ins.task_shader())
    elif main.stage != COMPUTE and main.stage_bit < _RAY_TRACING and not alone:
        stages.append(stand_ins.partner_of(main))
    by_stage = {each.stage: each for each in stages}
    fragment = by_stage.get(FRAGMENT)
    return {
        "stages": [
            {
                "stage": each.stage_bit,
                "code": base64.b64encode(each.code).decode(),
                "entry": each.entry,
                "spec": {number: value.hex() for number, value in each.spec.items()},
            }
            for each in stages
        ],
        "alone": alone,
        "fetches_apart": bool(posing and posing.fetches_apart and VERTEX in by_stage),
        "sets": _sets(stages, posing.unsized_array if posing else 1024),
        "push_bytes": max(each.push_bytes() for each in stages),
        **_vertex_input(by_stage.get(VERTEX), state),
        "colours": _colours(fragment, state if fragment is main or module.partner else PipelineState()),
        "input_attachments": fragment.input_attachments() if fragment else 0,
        "samples": state.samples,
        "framebuffer_fetch": state.framebuffer_fetch,
        # A geometry shader alone may need the older pipeline, which has only the larger waves.
        "wave": 0 if main.stage == "geometry" else _wave(chip, settings),
    }


def ask(module: Module, target: str, settings: Settings, repeat: int = 1, seconds: float = SECONDS) -> Answer:
    chip = description_of(target)
    with blaming(module.file):
        try:
            main = _reflect(module, settings)
            connection, workgroup = _connection(chip, settings, main.stage), main.workgroup()
            about = connection.about()
            request = _request(module, main, chip, settings, about)
        except MALFORMED:
            raise TepuiError("the SPIR-V module is malformed") from None
        # Only Mesa's cache is known to be off. Another driver's first compile is the one that is timed.
        answer = connection.ask(request | {"repeat": repeat if chip.posing else 0}, seconds)
        executables = [Executable(**each) for each in answer["executables"]]
        if not (executables and executables[0].statistics):
            raise TepuiError("the driver gave no statistics for it")
    milliseconds = round(answer["milliseconds"], 3)
    return Answer(
        main.stage, main.entry, workgroup, about["device"], about["driver"], executables, milliseconds
    )
