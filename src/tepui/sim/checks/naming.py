"""Lines, invocations and variables, as the author of a shader knows them."""

from __future__ import annotations

import numpy as np

from tepui.ir import interface
from tepui.ir.interface import Binding, DataType
from tepui.ir.nodes import FILE_SHIFT, Instr, Shader
from tepui.ir.ops import memory as ops
from tepui.ir.ops.op import SPACE_LOCAL, SPACE_OUTPUT, SPACE_SHARED
from tepui.sim.executable import QuadBatch, VertexBatch
from tepui.sim.interp.launch import Launch
from tepui.sim.interp.patches import PrimitiveWork
from tepui.sim.interp.primitives import output_layout
from tepui.sim.interp.spaces import Memory, stride_of
from tepui.sim.machine.launch import index_in_quads, point_name
from tepui.sim.rays.batch import RayBatch
from tepui.sim.resources import Image

_WRAPPERS = ("_Array_", "_MatrixStorage_")
_BUILT_IN_OUTPUTS = {
    interface.POSITION: "the position",
    interface.TESS_LEVEL_OUTER: "the outer tessellation levels",
    interface.TESS_LEVEL_INNER: "the inner tessellation levels",
    interface.PRIMITIVE_INDICES: "a primitive's indices",
    interface.CULL_PRIMITIVE: "a primitive's cull flag",
    interface.DEPTH: "the depth",
    interface.STENCIL: "the stencil reference",
    interface.SAMPLE_MASK: "the sample mask",
}


def line(shader: Shader, position: int) -> str:
    file, number = divmod(position, 1 << FILE_SHIFT)
    if not number:
        return "an unknown line"
    name = shader.files[file] if file < len(shader.files) else ""
    return f"{name}:{number}" if name else f"line {number}"


def invocation(launch: Launch, lane: int) -> str:
    """`lane` is numbered over the whole launch."""
    work = launch.work
    if isinstance(work, VertexBatch):
        return f"vertex {work.vertex_index[lane]}"
    if isinstance(work, RayBatch):
        where = point_name(int(work.invocation[lane]) if work.depth else lane, work.launch_size)
        return f"the {launch.shader.interface.stage.replace('_', ' ')} shader of launch id {where}"
    if isinstance(work, QuadBatch):
        x, y = work.position[lane // 4, lane % 4, :2]
        return f"pixel ({int(x)}, {int(y)})"
    group, local = divmod(lane, launch.layout.lanes_per_group)
    if isinstance(work, PrimitiveWork):
        return work.describe(group * launch.layout.group_size + local)
    sizes = launch.shader.interface.workgroup_size
    if launch.shader.interface.derivative_group == "quads":
        local = int(index_in_quads(np.array(local), sizes[0]))
    return f"invocation {point_name(local, sizes)} of workgroup {work.describe(group)}"


def _path(layout: DataType | None, offset: int) -> str:
    """From a variable to the number, vector or matrix at `offset`, such as `.lights[3].colour`."""
    if layout is not None and layout.kind == "array" and layout.stride:
        return f"[{offset // layout.stride}]" + _path(layout.element, offset % layout.stride)
    members = [each for each in layout.members if each.offset <= offset] if layout else []
    if not members:
        return ""
    member = max(members, key=lambda each: each.offset)
    name = member.name or f"_{member.offset}"
    # HLSL's compilers wrap a structured buffer, and Slang an array or a matrix, in a structure of their own.
    is_wrapper = name in interface.HLSL_ELEMENTS or (layout and layout.name.startswith(_WRAPPERS))
    return ("" if is_wrapper else f".{name}") + _path(member.data_type, offset - member.offset)


def in_buffer(binding: Binding, element: int, offset: int | None) -> str:
    """`offset` is None for the buffer as a whole."""
    layout = binding.layout
    if not binding.name and not (layout and any(member.name for member in layout.members)):
        whole = f"set {binding.set} binding {binding.binding}"
        return whole if offset is None else f"byte {offset} of {whole}"
    name = binding.name + f"[{element}]" * (binding.count != 1)
    return f"`{(name + _path(layout, offset or 0)).lstrip('.')}`"


def in_image(binding: Binding, image: Image, texel: int) -> str:
    width, height, _ = image.sizes[0].tolist()
    sizes = width, height, int(image.starts[1]) // (width * height * image.samples)
    name = f"`{binding.name}`" if binding.name else f"set {binding.set} binding {binding.binding}"
    return f"texel {point_name(texel // image.samples, sizes)} of {name}"


def variable(launch: Launch, instr: Instr, memory: Memory, place: int, indexed: bool = True) -> str:
    """What an access reached. `place` is in `memory.data`, or is a texel."""
    if instr.op.space == SPACE_LOCAL:
        return "a local array"
    if instr.op.space == SPACE_OUTPUT:
        return output(launch.shader, output_layout(launch).location_at(place))
    if instr.op.space == SPACE_SHARED:
        offset = place % stride_of(memory.size)
        if instr.get(ops.PAYLOAD):
            payload = launch.shader.payload
            if not payload or not payload.name:
                return f"byte {offset} of the payload" if indexed else "the payload"
            return f"the payload `{payload.name}{_path(payload.data_type, offset) if indexed else ''}`"
        before = [each for each in launch.shader.shared_variables if each.offset <= offset]
        if not before or not before[-1].name:
            return f"byte {offset} of shared memory" if indexed else "shared memory"
        index = _path(before[-1].data_type, offset - before[-1].offset) if indexed else ""
        return f"shared `{before[-1].name}{index}`"
    if ops.BINDING not in instr.op.fields or memory.slot is None:
        return f"byte {place} of {memory.name}"
    binding = launch.shader.interface.bindings[instr.get(ops.BINDING)]
    if binding.image:
        return in_image(binding, launch.resources.image(memory.slot), place)
    return in_buffer(binding, memory.slot.element, place)


def output(shader: Shader, location: int) -> str:
    names = [each.name for each in shader.interface.outputs if each.location == location and each.name]
    return _BUILT_IN_OUTPUTS.get(location, f"the output `{names[0]}`" if names else f"output {location}")
