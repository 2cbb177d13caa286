"""Reads what stands between PIPELINE and END."""

from __future__ import annotations

import copy
import typing
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Final

import numpy as np

from tepui import limits
from tepui.ir.interface import RAY_STAGES
from tepui.script.amber.data_types import Types, stored
from tepui.script.amber.ray_parser import pipeline_readers
from tepui.script.amber.resource_parser import COMPARE_OPS, read_format
from tepui.script.amber.script import Attached, Pipeline, Script, VertexData, View
from tepui.script.amber.words import Words
from tepui.sim.raster.state import BlendFactor, StencilOp, Viewport
from tepui.sim.resources import Slot

STAGES: Final = (
    *("vertex", "fragment", "compute", "geometry", "tessellation_control", "tessellation_evaluation"),
    *("ray_generation", "any_hit", "closest_hit", "miss", "intersection", "callable"),
)
IMAGES: Final = ("storage_image", "sampled_image", "combined_image_sampler")
TEXEL_BUFFERS: Final = ("uniform_texel_buffer", "storage_texel_buffer")
_DESCRIPTORS: Final = ("uniform", "storage", "uniform_dynamic", "storage_dynamic", *TEXEL_BUFFERS, *IMAGES)
_ATTACHMENTS: Final = ("color", "depth_stencil", "resolve", "push_constant")
_LARGEST_SIDE: Final = 1 << 14
_FACTORS: Final = [name.lower() for name in typing.get_args(BlendFactor)]
_STENCIL_OPS: Final = [name.lower() for name in typing.get_args(StencilOp)]
# Amber's manual and its parser spell subtraction differently.
_BLEND_OPS: Final = ("add", "subtract", "substract", "reverse_subtract", "reverse_substract", "min", "max")
# The passes of SPIRV-Tools that change what a shader does, or how it is bound.
_CHANGING_PASSES: Final = (
    "--graphics-robust-access", "--freeze-spec-const", "--set-spec-const", "--inst-", "--convert-to-sampled",
    "--convert-relaxed", "--descriptor-", "--switch-descriptorset", "--resolve-binding-conflicts",
)  # fmt: skip
_ADVANCED_BLEND_OPS: Final = """zero src dst src_over dst_over src_in dst_in src_out dst_out src_atop
    dst_atop xor multiply screen overlay darken lighten color_dodge color_burn hard_light soft_light
    difference exclusion invert invert_rgb linear_dodge linear_burn vivid_light linear_light pin_light
    hard_mix hsl_hue hsl_saturation hsl_color hsl_luminosity plus plus_clamped plus_clamped_alpha
    plus_darker minus minus_clamped contrast invert_org red green blue"""


def derived(parent: Pipeline, name: str, line: int) -> Pipeline:
    """A copy that shares only buffers, samplers and shaders' texts with its parent."""
    return replace(
        parent,
        name=name,
        line=line,
        shaders={
            stage: replace(each, constants=dict(each.constants)) for stage, each in parent.shaders.items()
        },
        views=dict(parent.views),
        samplers=dict(parent.samplers),
        state=copy.deepcopy(parent.state),
        colours=dict(parent.colours),
        vertex_data=dict(parent.vertex_data),
        scenes=dict(parent.scenes),
        groups=dict(parent.groups),
        tables=dict(parent.tables),
    )


class PipelineParser:
    def __init__(self, words: Words, script: Script, pipeline: Pipeline) -> None:
        self._words = words
        self._script = script
        self._pipeline = pipeline
        self._state = pipeline.state

    def read(self) -> None:
        words, pipeline = self._words, self._pipeline
        readers: dict[str, Callable[[], object]] = {
            "ATTACH": self._attach,
            "BIND": self._bind,
            "BLEND": self._blend,
            "COMPILE_OPTIONS": self._tool_options,
            "DEPTH": self._depth,
            "FRAMEBUFFER_SIZE": self._framebuffer_size,
            "INDEX_DATA": self._index_data,
            "PATCH_CONTROL_POINTS": self._patch_size,
            "POLYGON_MODE": self._polygon_mode,
            "SHADER_OPTIMIZATION": self._tool_options,
            "STENCIL": self._stencil,
            "SUBGROUP": self._subgroup,
            "VERTEX_DATA": self._vertex_data,
            "VIEWPORT": self._viewport,
        }
        if pipeline.traces_rays:
            readers |= pipeline_readers(words, self._script, pipeline)
        words.end_command()
        for _ in words.until_end("PIPELINE"):
            readers[words.choice(readers, "a command of a pipeline")]()
            words.end_command()
        for stage in ("vertex",) if pipeline.graphics else ("compute",):
            if stage not in pipeline.shaders and not pipeline.traces_rays:
                raise words.error(f"the pipeline {pipeline.name} has no {stage} shader")
        width, height = pipeline.size
        for view in pipeline.colours.values():
            view.buffer.resize((width << view.level, height << view.level, 1))
        if pipeline.depth_stencil:
            pipeline.depth_stencil.resize((width, height, 1))
        self._check_samples()

    def _check_samples(self) -> None:
        words, pipeline = self._words, self._pipeline
        attached = [
            *(view.buffer for view in pipeline.colours.values()),
            *filter(None, [pipeline.depth_stencil]),
        ]
        if any(buffer.samples != pipeline.samples for buffer in attached):
            raise words.error("the attachments differ in their samples")
        if pipeline.resolves and (pipeline.samples == 1 or len(pipeline.resolves) != len(pipeline.colours)):
            raise words.error("each multisampled colour attachment has one resolve attachment, or none has")
        for buffer in pipeline.resolves:
            if buffer.samples > 1:
                raise words.error(f"the resolve attachment {buffer.name} has several samples")
            buffer.resize((*pipeline.size, 1))

    def _lack(self, what: str) -> None:
        self._script.lacking.append((what, self._words.line))

    def _patch_size(self) -> None:
        self._state.patch_control_points = self._words.integer(1, limits.PATCH_VERTICES)

    def _attach(self) -> None:
        words = self._words
        shader = words.known(self._script.shaders, "shader")
        attached = Attached(shader, shader.stage)
        for option in words.options(("TYPE", "ENTRY_POINT", "SPECIALIZE")):
            if option == "TYPE":
                attached.stage = words.choice(STAGES, "a stage")
            elif option == "ENTRY_POINT":
                attached.entry = words.word()
            else:
                constant = words.integer()
                dtype = Types().named(words.expect("AS").choice(("uint32", "int32", "float"))).fields[0].dtype
                attached.constants[constant] = int(stored([words.number()], dtype).view(np.uint32)[0])
        if attached.stage == "multi":
            raise words.error("a multi shader is attached with a TYPE")
        if self._pipeline.traces_rays or attached.stage in RAY_STAGES:
            raise words.error(
                "a ray pipeline takes its shaders by SHADER_GROUP, and no other pipeline has those"
            )
        if (attached.stage == "compute") == self._pipeline.graphics:
            raise words.error(f"this pipeline cannot have a {attached.stage} shader")
        self._pipeline.shaders[attached.stage] = attached

    def _tool_options(self) -> None:
        """These ask for passes of SPIRV-Tools, which Tepui does not run, or for options of OpenCL."""
        self._words.known(self._script.shaders, "shader")
        for _ in self._words.until_end("the list of options"):
            if not (option := self._words.word()).startswith("-"):
                raise self._words.error(f"expected an option or END, found '{option[:60]}'")
            if option.startswith(_CHANGING_PASSES):
                self._lack(f"the pass {option[:60]} is not supported")

    def _subgroup(self) -> None:
        words = self._words
        shader = words.known(self._script.shaders, "shader")
        attached = [each for each in self._pipeline.shaders.values() if each.shader is shader]
        if not attached:
            raise words.error(f"the shader {shader.name} is not attached to this pipeline")
        for _ in words.until_end("SUBGROUP"):
            if words.choice(("FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE")) != "REQUIRED_SIZE":
                words.switch()  # Every target fills its subgroups, and none varies their size.
                continue
            end = words.accept("MIN", "MAX")
            size = 0 if end else int(words.choice([str(1 << power) for power in range(8)]))
            for each in attached:
                each.subgroup_size = size or ("MIN" if end == "MIN" else "MAX")

    def _framebuffer_size(self) -> None:
        self._pipeline.size = self._words.integer(1, _LARGEST_SIDE), self._words.integer(1, _LARGEST_SIDE)

    def _viewport(self) -> None:
        words = self._words
        self._state.viewport = Viewport(words.real(), words.real(), words.expect("SIZE").real(), words.real())
        for option in words.options(("MIN_DEPTH", "MAX_DEPTH")):
            setattr(self._state, option.lower(), words.real())

    def _set(self, owner: object, field: str, choices: Collection[str], what: str) -> None:
        setattr(owner, field, self._words.choice(choices, what).upper())

    def _polygon_mode(self) -> None:
        self._set(self._state, "polygon_mode", ("fill", "line", "point"), "a polygon mode")

    def _depth(self) -> None:
        words, state = self._words, self._state
        for _ in words.until_end("DEPTH"):
            setting = words.choice(("TEST", "WRITE", "CLAMP", "COMPARE_OP", "BOUNDS", "BIAS"))
            if setting == "COMPARE_OP":
                self._set(state, "depth_compare_op", COMPARE_OPS, "a comparison")
            elif setting == "BOUNDS":  # AmberScript has no way to turn their test on.
                words.expect("min").real()
                words.expect("max").real()
            elif setting == "BIAS":
                state.depth_bias_enable = True
                state.depth_bias_constant_factor = words.expect("constant").real()
                state.depth_bias_clamp = words.expect("clamp").real()
                state.depth_bias_slope_factor = words.expect("slope").real()
            else:
                setattr(state, f"depth_{setting.lower()}_enable", words.switch())

    def _stencil(self) -> None:
        words, state = self._words, self._state
        faces = [
            getattr(state, face) for face in words.choice(("front", "back", "front_and_back")).split("_and_")
        ]
        settings = (
            "FAIL_OP",
            "PASS_OP",
            "DEPTH_FAIL_OP",
            "COMPARE_OP",
            "COMPARE_MASK",
            "WRITE_MASK",
            "REFERENCE",
        )
        for _ in words.until_end("STENCIL"):
            field = words.choice(("TEST", *settings), "a stencil setting").lower()
            if field == "test":
                state.stencil_test_enable = words.switch()
                continue
            if field.endswith("_op"):
                self._set(
                    faces[0], field, COMPARE_OPS if field == "compare_op" else _STENCIL_OPS, "an operation"
                )
            else:
                setattr(faces[0], field, words.integer(0, 255))
            setattr(faces[-1], field, getattr(faces[0], field))

    def _blend(self) -> None:
        words, state = self._words, self._state
        state.blend_enable = True
        factors = [f"{side}_{part}_FACTOR" for side in ("SRC", "DST") for part in ("COLOR", "ALPHA")]
        for _ in words.until_end("BLEND"):
            part, _, kind = (
                words.choice((*factors, "COLOR_OP", "ALPHA_OP"), "a blend setting").lower().rpartition("_")
            )
            if kind == "factor":
                self._set(state, f"{part}_blend_factor", _FACTORS, "a blend factor")
            elif advanced := words.accept(*_ADVANCED_BLEND_OPS.split()):
                self._lack(f"the blend operation {advanced} is not supported")
            else:
                operation = words.choice(_BLEND_OPS, "a blend operation").replace("substract", "subtract")
                setattr(state, f"{part}_blend_op", operation.upper())

    def _index_data(self) -> None:
        buffer = self._pipeline.indices = self._words.known(self._script.buffers, "buffer")
        if [dtype.kind in "iu" and dtype.itemsize <= 4 for _, dtype in buffer.type.fields] != [True]:
            raise self._words.error("indices must be integers of 8, 16 or 32 bits")

    def _vertex_data(self) -> None:
        words = self._words
        buffer = words.known(self._script.buffers, "buffer")
        location = words.expect("LOCATION").integer(0, limits.LOCATIONS - 1)
        texel, offset, stride, per_instance = None, 0, 0, False
        for option in words.options(("RATE", "FORMAT", "OFFSET", "STRIDE")):
            if option == "RATE":
                per_instance = words.choice(("vertex", "instance")) == "instance"
            elif option == "FORMAT":
                texel = read_format(words)
            elif option == "OFFSET":
                offset = words.integer()
            else:
                stride = words.integer(1)
        stride = stride or (Types().named(texel.name) if texel else buffer.type).stride
        self._pipeline.vertex_data[location] = VertexData(
            buffer, texel or buffer.texel, offset, stride, per_instance
        )

    def _bind(self) -> None:
        words = self._words
        what = words.choice(("BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY", "ACCELERATION_STRUCTURE"))
        if what == "ACCELERATION_STRUCTURE":
            scene = words.known(self._script.scenes, "top-level structure")
            self._pipeline.scenes[self._slots(1)[0]] = scene
            return
        if what.startswith("SAMPLER"):
            samplers = [words.known(self._script.samplers, "sampler")]
            while what == "SAMPLER_ARRAY" and words.peek() != "DESCRIPTOR_SET":
                samplers.append(words.known(self._script.samplers, "sampler"))
            self._pipeline.samplers.update(zip(self._slots(len(samplers)), samplers, strict=True))
            return
        buffers = [words.known(self._script.buffers, "buffer")]
        while what == "BUFFER_ARRAY" and words.peek() != "AS":
            buffers.append(words.known(self._script.buffers, "buffer"))
        kind = words.expect("AS").choice(
            (*_DESCRIPTORS, *_ATTACHMENTS * (what == "BUFFER")), "a use of a buffer"
        )
        views = [View(buffer, kind) for buffer in buffers]
        if kind in _ATTACHMENTS:
            self._bind_attachment(views[0])
        else:
            self._bind_descriptors(views)

    def _slots(self, count: int) -> list[Slot]:
        place = self._words.expect("DESCRIPTOR_SET").integer(), self._words.expect("BINDING").integer()
        return [Slot(*place, element) for element in range(count)]

    def _level(self, view: View) -> View:
        return view._replace(level=self._words.integer(0, view.buffer.levels - 1))

    def _bind_attachment(self, view: View) -> None:
        words, pipeline, buffer = self._words, self._pipeline, view.buffer
        if view.kind == "push_constant":
            pipeline.push_constants = buffer
            return
        if view.kind == "resolve" and buffer.texel.is_depth_stencil:
            self._lack("resolving depth is not supported")
            return
        if buffer.texel.is_depth_stencil != (view.kind == "depth_stencil"):
            raise words.error(f"the format {buffer.texel.name} does not suit a {view.kind} attachment")
        if view.kind == "depth_stencil":
            pipeline.depth_stencil = buffer
        elif view.kind == "resolve":
            pipeline.resolves += (buffer,)
        elif view.kind == "color":
            location = words.expect("LOCATION").integer(0, limits.COLOUR_TARGETS - 1)
            pipeline.colours[location] = self._level(view) if words.accept("BASE_MIP_LEVEL") else view

    def _bind_descriptors(self, views: list[View]) -> None:
        words, pipeline, kind = self._words, self._pipeline, views[0].kind
        combined = kind == "combined_image_sampler"
        sampler = words.expect("SAMPLER").known(self._script.samplers, "sampler") if combined else None
        slots = self._slots(len(views))
        offsets = ("OFFSET",) * kind.endswith("_dynamic")
        for option in words.options(
            ("BASE_MIP_LEVEL",) if kind in IMAGES else (*offsets, "DESCRIPTOR_OFFSET", "DESCRIPTOR_RANGE")
        ):
            if option == "BASE_MIP_LEVEL":
                level = words.integer(0, min(view.buffer.levels for view in views) - 1)
                views = [view._replace(level=level) for view in views]
            elif option == "DESCRIPTOR_RANGE":
                sizes = [words.integer(-1) for _ in views]
                views = [v._replace(size=None if n < 0 else n) for v, n in zip(views, sizes, strict=True)]
            else:
                views = [view._replace(offset=view.offset + words.integer()) for view in views]
        pipeline.views.update(zip(slots, views, strict=True))
        if sampler:
            pipeline.samplers.update(dict.fromkeys(slots, sampler))
