"""Drawing with a pipeline of compiled shaders."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tepui import limits
from tepui.api.launch import Launch, three_counts
from tepui.api.layouts import as_array
from tepui.api.shader import Shader, merged
from tepui.errors import UnsupportedError, UsageError
from tepui.ir import interface as ir
from tepui.opt.link_pipeline import share_modes
from tepui.script import program
from tepui.script.program import Stage, draw_call
from tepui.sim import raster
from tepui.sim.arrays import Array, Words
from tepui.sim.checks import Checks
from tepui.sim.executable import Monitor
from tepui.sim.raster.primitives import TOPOLOGIES
from tepui.sim.raster.state import Viewport
from tepui.sim.resources import Image, Resources
from tepui.sim.vulkan import GraphicsStage
from tepui.sim.work import Outputs, Work, Wrapper, launch
from tepui.targets.registry import description_of

_Work = raster.Geometry | tuple[int, int, int]
_TOPOLOGIES: Final = [name.lower() for name in TOPOLOGIES if name != "LINE_LOOP"]
_CULLED: Final[dict[str, Literal["NONE", "FRONT", "BACK"]]] = {
    "none": "NONE",
    "front": "FRONT",
    "back": "BACK",
}
_FORMATS: Final = {"float": "rgba32f", "int": "rgba32i", "uint": "rgba32ui"}


@dataclass
class _Bound(Wrapper):
    """A stage with its own resources: HLSL's stages may each put something else at one binding."""

    bound: Launch

    def _run(self, resources: Resources, work: Work, monitor: Monitor) -> Outputs | None:
        return launch(self.bound.executable, self.bound.binder.resources, work, self.bound.monitor)


def _attribute(parts: list[ir.Varying], value: object) -> Words:
    """A row of its components for each vertex, or one row for all. As in Vulkan, the rest are 0, 0, 1.

    It has two `parts` if it is a long vector of 64-bit numbers.
    """
    name, wide_kind = parts[0].name, parts[0].wide_kind
    array, count = as_array(name, value), sum(part.count for part in parts) // (2 if wide_kind else 1)
    array = array[..., None] if count == 1 and array.ndim < 2 else array
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 2 or not 0 < array.shape[-1] <= count:
        raise UsageError(f"{name!r} takes a row of up to {count} numbers for each vertex, not {array.shape}")
    with np.errstate(all="ignore"):
        numbers = array.astype(f"{wide_kind}64" if wide_kind else f"{parts[0].kind}32")
    if numbers.dtype.kind != "f" and (numbers != array).any():
        raise UsageError(f"{name!r} is {numbers.dtype}, which cannot hold {array[numbers != array][0]}")
    padded = np.zeros((*array.shape[:-1], count), numbers.dtype)
    padded[..., 3:], padded[..., : array.shape[-1]] = 1, numbers
    return padded.view(np.uint32)


def vertex_attributes(interface: ir.Interface, given: Mapping[str, object]) -> dict[int, Words]:
    found: dict[int, Words] = {}
    for varying in interface.inputs:
        if varying.name in given:
            named = [each for each in interface.inputs if each.name == varying.name]
            parts = named if varying.wide_kind else [varying]
            part = _attribute(parts, given[varying.name])[..., 4 * parts.index(varying) :][..., :4]
            words = found.get(varying.location, np.zeros(4, np.uint32))
            if part.ndim == words.ndim and len(part) != len(words) and part.ndim == 2:
                raise UsageError(
                    f"{varying.name!r} has {len(part)} vertices, and its location's other part {len(words)}"
                )
            words = found[varying.location] = words + np.zeros((*part.shape[:-1], 4), np.uint32)
            words[..., varying.component :][..., : varying.count] = part
    return found


def _check_interfaces(earlier: ir.Interface, later: ir.Interface) -> None:
    written = {each.location: each for each in earlier.outputs}
    if earlier.stage == ir.TASK and later.payload_bytes > earlier.payload_bytes:
        sizes = f"{later.payload_bytes} bytes, and the task shader's {earlier.payload_bytes}"
        raise UsageError(f"the mesh shader's payload has {sizes}")
    for read in later.inputs:
        output = written.get(read.location)
        if output and not ir.is_built_in(read.location) and output.per_primitive != read.per_primitive:
            raise UsageError(f"location {read.location} is per primitive in only one of two shaders")
        if not ir.is_built_in(read.location) and (
            output is None or (output.kind == "float") != (read.kind == "float")
        ):
            what, location = repr(read.name) if read.name else "an input", read.location % ir.FIRST_PATCH
            raise UsageError(
                f"{what} is a {read.kind} at location {location}, and the {earlier.stage} shader has none"
            )


def _stage_names(earlier: Sequence[Shader]) -> list[str]:
    """What the shaders before the fragment shader must be."""
    if (names := [each.stage for each in earlier]) in ([ir.MESH], [ir.TASK, ir.MESH]):
        return names
    names[:1] = [ir.VERTEX]
    for middle in ([], [ir.TESS_CONTROL, ir.TESS_EVALUATION]):
        if earlier and names[1:] in (middle, [*middle, ir.GEOMETRY]):
            return names
    raise UsageError(
        "give a vertex shader, then both tessellation shaders or neither, then any geometry shader; "
        "or a mesh shader, after any task shader"
    )


def _with_shared_modes(interfaces: list[ir.Interface]) -> list[ir.Interface]:
    """Each was compiled alone, so what its code depends on must be its own."""
    if not any(each.stage == ir.TESS_CONTROL for each in interfaces):
        return interfaces
    if not interfaces[1].output_vertices or not interfaces[2].domain:
        raise UsageError("the control shader must state its vertices, and the evaluation shader its domain")
    copies = [ir.Interface(each.stage) for each in interfaces[1:3]]
    for copy, own in zip(copies, interfaces[1:3], strict=True):
        for name in ("domain", "spacing", "winding", "point_mode", "output_vertices", "outputs"):
            setattr(copy, name, getattr(own, name))
    share_modes(copies)
    return [interfaces[0], *copies, *interfaces[3:]]


def _for_driver(launches: list[Launch]) -> Resources:
    """There the stages share their bindings, so they must agree on them."""
    whole = Resources()
    for own in (each.binder.resources for each in launches):
        for slot, buffer in own.buffers.items():
            if not np.array_equal(whole.buffers.setdefault(slot, buffer).data, buffer.data):
                raise UnsupportedError(f"on a Vulkan driver, two stages cannot have different data at {slot}")
        if any(
            not np.array_equal(whole.images.setdefault(at, i).texels, i.texels)
            for at, i in own.images.items()
        ):
            raise UnsupportedError(
                "on a Vulkan driver, two stages cannot have different images at one binding"
            )
        ours, theirs = own.push_constants, whole.push_constants
        if ((ours != 0) & (theirs != 0) & (ours != theirs)).any():
            raise UnsupportedError("on a Vulkan driver, two stages cannot have different push constants")
        theirs |= ours
        whole.samplers |= own.samplers
        whole.scenes |= own.scenes
        whole.addressed |= own.addressed
        whole.addressed_scenes |= own.addressed_scenes
    return whole


def _draw_on_driver(
    launches: list[Launch], stages: list[Stage], call: raster.Draw, work: _Work, monitor: Monitor
) -> None:
    whole = call.resources = _for_driver(launches)
    program.draw(stages, call, work, monitor)
    for own in (each.binder.resources for each in launches):
        for slot, buffer in own.buffers.items():
            if not np.array_equal(buffer.data, whole.buffers[slot].data):
                buffer.data[:] = whole.buffers[slot].data
        for slot, image in own.images.items():
            if not np.array_equal(image.texels, whole.images[slot].texels):
                image.texels[:] = whole.images[slot].texels


def _viewports(rects: ArrayLike | None) -> dict[int, Viewport]:
    given = np.zeros((0, 4)) if rects is None else as_array("viewport_rects", rects)
    is_table = given.dtype.kind in "iuf" and given.shape[1:] == (4,) and len(given) <= limits.VIEWPORTS
    if not is_table or not np.isfinite(given).all():
        raise UsageError(f"`viewport_rects` has up to {limits.VIEWPORTS} rows of x, y, width and height")
    return {index: Viewport(*row) for index, row in enumerate(given.tolist())}


def _vertex_order(vertices: int | ArrayLike | None, attributes: dict[int, Words]) -> Array:
    rows = {len(words) for words in attributes.values() if words.ndim == 2}
    if len(rows) > 1 or (vertices is None and not rows):
        raise UsageError("give the vertex shader's inputs arrays of one length, or a count as `vertices`")
    order = np.asarray(min(rows) if vertices is None else vertices)
    if order.dtype.kind not in "iu" or (order < 0).any() or (order > limits.DISPATCHED_INVOCATIONS).any():
        raise UsageError(f"`vertices` is a count or indices, from 0 to {limits.DISPATCHED_INVOCATIONS:,}")
    order = order.reshape(-1) if order.ndim else np.arange(int(order))
    if rows and len(order) and order.max() >= min(rows):
        raise UsageError(f"vertex {order.max()} is drawn, and the inputs have {min(rows)}")
    return order


def draw(
    vertex: Shader | Sequence[Shader],
    fragment: Shader,
    width: int,
    height: int,
    resources: Mapping[Any, object] | None = None,
    /,
    *,
    vertices: int | ArrayLike | None = None,
    mesh_tasks: int | Sequence[int] | None = None,
    topology: str = "triangle_list",
    patch_control_points: int = 3,
    framebuffer_layers: int | None = None,
    viewport_rects: ArrayLike | None = None,
    instances: int = 1,
    depth_test: bool = False,
    cull: str = "none",
    location: int = 0,
    print_to: list[str] | None = None,
    step_limit: int = limits.SIMULATED_STEPS,
    allow_out_of_range: bool = False,
    allow_races: bool = False,
    allow_undefined: bool = False,
    find_nans: bool = False,
    mediump_error: float | None = None,
    **named: object,
) -> NDArray[Any]:
    """Draw as Vulkan does, and return output `location` shaped (height, width, 4), with zeros around.

    A vertex shader's input takes a row for each vertex. `vertices` is a count, or the indices to draw.
    `vertex` may be a list: the vertex shader, then the tessellation and geometry shaders in their order.
    Or it is a mesh shader, after any task shader, and `mesh_tasks` counts the first one's workgroups.
    With `framebuffer_layers`, the result has one more axis in front. All else is as for `Shader.render`.
    """
    for value, choices in ((topology, _TOPOLOGIES), (cull, _CULLED)):
        if value not in choices:
            raise UsageError(f"{value!r} is not one of: {', '.join(choices)}")
    if min(operator.index(width), operator.index(height)) < 1 or operator.index(instances) < 0:
        raise UsageError(f"{instances} instances cannot be drawn on {width} by {height} pixels")
    given, checks = merged(resources, named), Checks(allow_races, allow_undefined, find_nans, mediump_error)
    if framebuffer_layers is not None and operator.index(framebuffer_layers) < 1:
        raise UsageError(f"a framebuffer cannot have {framebuffer_layers} layers")
    earlier, printed = [vertex] if isinstance(vertex, Shader) else list(vertex), Monitor().printed
    shaders = [*earlier, fragment]
    launches = [
        shader._launch(name, given, Monitor(step_limit, printed=printed), checks)
        for shader, name in zip(shaders, [*_stage_names(earlier), ir.FRAGMENT], strict=True)
    ]
    interfaces = [shader._binary.interface for shader in shaders]
    for pair in itertools.pairwise(interfaces):
        _check_interfaces(*pair)
    first, interface, outputs = launches[0], interfaces[0], interfaces[-1].outputs
    inputs = {name: first.binder.take(name) for name in dict.fromkeys(each.name for each in interface.inputs)}
    if missing := [name for name, value in inputs.items() if value is None]:
        raise UsageError(f"the vertex shader's input {missing[0]!r} was not given")
    for each in launches:
        each.binder.check_complete(*(other.binder for other in launches if other is not each))
    attributes, kinds = vertex_attributes(interface, inputs), {each.location: each.kind for each in outputs}
    if location not in kinds or location >= ir.FIRST_BUILT_IN:
        raise UsageError(f"the shader has no output at location {location}", fragment.file)
    images = [
        Image("2d", width, height, layers=framebuffer_layers or 1, format=_FORMATS[kinds.get(at, "float")])
        for at in range(location + 1)
    ]
    framebuffer = raster.Framebuffer(images, depth_test, layered=framebuffer_layers is not None)
    framebuffer.clear([0, 0, 0, 0])
    state = raster.State(cull_mode=_CULLED[cull], depth_test_enable=depth_test, depth_write_enable=depth_test)
    state.patch_control_points = operator.index(patch_control_points)
    state.viewports = _viewports(viewport_rects)
    stages = list(map(Stage, map(_Bound, launches), _with_shared_modes(interfaces)))
    work: _Work
    if interface.stage not in ir.MESH_STAGES and mesh_tasks is None:
        work = raster.Geometry(topology.upper(), [_vertex_order(vertices, attributes)], attributes, instances)
    elif interface.stage in ir.MESH_STAGES and vertices is None and instances == 1:
        work = three_counts(1 if mesh_tasks is None else mesh_tasks, "`mesh_tasks` is one to three counts")
    else:
        raise UsageError(
            "`mesh_tasks` is for mesh shaders, and `vertices` and `instances` for vertex shaders"
        )
    call = draw_call(stages, Resources(), framebuffer, state)
    on_driver = {description_of(each.target).on_driver for each in shaders}
    if len(on_driver) > 1:
        raise UsageError("either all of a draw's shaders run on the Vulkan driver, or none does")
    with first.printing(print_to):
        if True in on_driver:
            stages = [Stage(GraphicsStage(each._binary), each._binary.interface) for each in shaders]
            _draw_on_driver(launches, stages, call, work, Monitor(step_limit))
        else:
            program.draw(stages, call, work, Monitor(step_limit))
        for each in launches:
            each.finish(allow_out_of_range)
    layers = images[location].level()
    return np.array(layers[0] if framebuffer_layers is None else layers)
