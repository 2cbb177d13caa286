"""One launch: copy the resources to the device, run, and copy back what may have changed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Final, Protocol

import numpy as np
import vulkan as vk

from tepui.errors import SimulationError, UnsupportedError
from tepui.ir import interface as kinds
from tepui.ir.interface import Binding, ImageType, Interface
from tepui.sim.arrays import Bytes
from tepui.sim.executable import Monitor
from tepui.sim.rays.scene import Scene
from tepui.sim.resources import Buffer, Image, Resources, Slot, blank_image
from tepui.sim.vulkan.device import Session, open_device
from tepui.sim.vulkan.images import GENERAL, DeviceImage, create_sampler
from tepui.sim.vulkan.scenes import Structures
from tepui.sim.work import Work, Wrapper

_STAGE: Final = vk.VK_SHADER_STAGE_ALL
_STAGE_BITS: Final = {
    **{
        name: getattr(vk, f"VK_SHADER_STAGE_{name.upper()}_BIT")
        for name in (*kinds.BASIC_STAGES, *kinds.PRIMITIVE_STAGES)
    },
    kinds.TASK: vk.VK_SHADER_STAGE_TASK_BIT_EXT,
    kinds.MESH: vk.VK_SHADER_STAGE_MESH_BIT_EXT,
    kinds.RAY_GENERATION: vk.VK_SHADER_STAGE_RAYGEN_BIT_KHR,
    **{name: getattr(vk, f"VK_SHADER_STAGE_{name.upper()}_BIT_KHR") for name in kinds.RAY_STAGES[1:]},
}
_BUFFER_USAGE: Final = vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
_STORAGE_IMAGES: Final = (kinds.STORAGE_IMAGE, kinds.STORAGE_TEXEL_BUFFER)


@dataclass
class Code:
    spirv: bytes
    interface: Interface
    spec: dict[int, bytes]

    def stage_info(self, session: Session) -> Any:
        for feature in self.interface.needs.split():
            session.device.require_feature(feature)
        module = session.create("ShaderModule", codeSize=len(self.spirv), pCode=self.spirv)
        entries, values = [], b""
        for number, value in self.spec.items():
            entries.append(vk.VkSpecializationMapEntry(number, len(values), len(value)))
            values += value
        data = vk.ffi.from_buffer(values)
        spec = vk.VkSpecializationInfo(pMapEntries=entries or None, dataSize=len(values), pData=data)
        return vk.VkPipelineShaderStageCreateInfo(
            stage=_STAGE_BITS[self.interface.stage],
            module=module,
            pName=self.interface.entry,
            pSpecializationInfo=spec,
        )


class Pipeline(Protocol):
    bind_point: int

    def stages(self) -> list[Code]: ...

    def create(self, session: Session, layout: Any) -> tuple[Any, Callable[..., None]]:
        """Its handle, and what records a launch in a command buffer, given the three sizes."""


def launch(pipeline: Pipeline, resources: Resources, size: tuple[int, int, int], monitor: Monitor) -> None:
    if monitor.watchers or monitor.workgroups is not None:
        raise UnsupportedError("a run on the Vulkan driver cannot be watched or sampled")
    if resources.addressed or resources.addressed_scenes:
        what = "buffers" if resources.addressed else "scenes"
        raise UnsupportedError(f"{what} reached by address cannot be given to the Vulkan driver")
    try:
        with closing(Session(open_device())) as session:
            _Launch(session, pipeline, resources).run(size)
    except vk.VkError as error:
        raise SimulationError(f"the Vulkan driver failed with {type(error).__name__}") from error


@dataclass
class ComputeShader(Wrapper):
    code: Code
    bind_point: int = vk.VK_PIPELINE_BIND_POINT_COMPUTE

    def stages(self) -> list[Code]:
        return [self.code]

    def create(self, session: Session, layout: Any) -> tuple[Any, Callable[..., None]]:
        stage = self.code.stage_info(session)
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        made = vk.vkCreateComputePipelines(session.device.handle, None, 1, [info], None)[0]
        return session.own("Pipeline", made), vk.vkCmdDispatch

    def _run(self, resources: Resources, work: Work, monitor: Monitor) -> None:
        assert isinstance(work, tuple)
        launch(self, resources, work, monitor)


def _descriptor_type(binding: Binding) -> int:
    suffix = "_KHR" * (binding.kind == kinds.ACCELERATION_STRUCTURE)
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{binding.kind.upper()}{suffix}"))


class _Launch:
    def __init__(self, session: Session, pipeline: Pipeline, resources: Resources) -> None:
        self.session = session
        self.pipeline = pipeline
        self.structures = Structures(session)
        self.resources = resources
        self.buffers: dict[Buffer, tuple[Any, Bytes]] = {}
        self.images: dict[Image, DeviceImage] = {}
        self.bindings = self._bindings()
        self.stored = {
            resources.images.get(slot)
            for binding in self.bindings
            if binding.kind in _STORAGE_IMAGES
            for slot in self._slots(binding)
        }
        self.written: set[Buffer] = set()

    def _bindings(self) -> list[Binding]:
        """One for each set and binding. An image and a sampler that share one are a combined sampler."""
        found: dict[tuple[int, int], Binding] = {}
        for binding in (binding for code in self.pipeline.stages() for binding in code.interface.bindings):
            other = found.setdefault((binding.set, binding.binding), binding)
            if {other.kind, binding.kind} == {kinds.SAMPLER, kinds.SAMPLED_IMAGE}:
                both = Binding(binding.set, binding.binding, kinds.COMBINED_IMAGE_SAMPLER, binding.count)
                both.image = binding.image or other.image
                found[binding.set, binding.binding] = both
            elif other.kind != binding.kind:
                raise UnsupportedError(
                    f"{Slot(binding.set, binding.binding)} is both a {other.kind} and a {binding.kind}"
                )
        return list(found.values())

    def _slots(self, binding: Binding) -> list[Slot]:
        bound = [
            *self.resources.buffers,
            *self.resources.images,
            *self.resources.samplers,
            *self.resources.scenes,
        ]
        elements = [slot.element for slot in bound if slot[:2] == (binding.set, binding.binding)]
        count = binding.count or max(elements, default=0) + 1
        return [Slot(binding.set, binding.binding, element) for element in range(count)]

    def run(self, groups: tuple[int, int, int]) -> None:
        session = self.session
        set_layouts = self._set_layouts()
        sets = self._sets(set_layouts) if set_layouts else []
        push_bytes = max(code.interface.push_bytes for code in self.pipeline.stages())
        ranges = [vk.VkPushConstantRange(stageFlags=_STAGE, size=push_bytes)] if push_bytes else None
        layout = session.create("PipelineLayout", pSetLayouts=set_layouts or None, pPushConstantRanges=ranges)
        (pipeline, start), point = self.pipeline.create(session, layout), self.pipeline.bind_point

        def record(commands: Any) -> None:
            vk.vkCmdBindPipeline(commands, point, pipeline)
            if sets:
                vk.vkCmdBindDescriptorSets(commands, point, layout, 0, len(sets), sets, 0, None)
            if push_bytes:
                data = vk.ffi.from_buffer(self.resources.push_constants)
                vk.vkCmdPushConstants(commands, layout, _STAGE, 0, push_bytes, data)
            start(commands, *groups)

        given = [*self.images.values(), *session.attachments]
        stored = [image for image in given if image.is_storage or image in session.attachments]
        session.run([*[image.upload for image in given], record, *[image.download for image in stored]])
        # Buffers may overlap on the host, so each gives back only the bytes that the shader changed.
        changes = {buffer: buffer.data != self.buffers[buffer][1] for buffer in self.written}
        for buffer, changed in changes.items():
            np.copyto(buffer.data, self.buffers[buffer][1], where=changed)
        for image in stored:
            image.read_back()

    def _set_layouts(self) -> list[Any]:
        count = max([binding.set + 1 for binding in self.bindings], default=0)
        if count > self.session.device.limits.maxBoundDescriptorSets:
            raise UnsupportedError(f"the Vulkan device has no descriptor set {count - 1}")
        layouts = []
        for number in range(count):
            entries = [
                vk.VkDescriptorSetLayoutBinding(
                    binding=binding.binding,
                    descriptorType=_descriptor_type(binding),
                    descriptorCount=len(self._slots(binding)),
                    stageFlags=_STAGE,
                )
                for binding in self.bindings
                if binding.set == number
            ]
            layouts.append(self.session.create("DescriptorSetLayout", pBindings=entries or None))
        return layouts

    def _sets(self, layouts: list[Any]) -> list[Any]:
        device = self.session.device.handle
        sizes = [
            vk.VkDescriptorPoolSize(_descriptor_type(binding), len(self._slots(binding)))
            for binding in self.bindings
        ]
        pool = self.session.create("DescriptorPool", maxSets=len(layouts), pPoolSizes=sizes)
        sets = vk.vkAllocateDescriptorSets(
            device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
        )
        for binding in self.bindings:
            for slot in self._slots(binding):
                write = vk.VkWriteDescriptorSet(
                    dstSet=sets[slot.set],
                    dstBinding=slot.binding,
                    dstArrayElement=slot.element,
                    descriptorCount=1,
                    descriptorType=_descriptor_type(binding),
                    **self._descriptor(binding, slot),
                )
                vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
        return [sets[number] for number in range(len(layouts))]

    def _descriptor(self, binding: Binding, slot: Slot) -> dict[str, Any]:
        """A slot with nothing bound gets a small blank, as the shader may never use it."""
        if binding.kind in (kinds.UNIFORM_BUFFER, kinds.STORAGE_BUFFER):
            buffer = self.resources.buffers.get(slot) or Buffer(np.zeros(16, np.uint8))
            if buffer not in self.buffers:
                self.buffers[buffer] = self.session.buffer(buffer.data, _BUFFER_USAGE)
            if binding.kind == kinds.STORAGE_BUFFER and buffer.data.flags.writeable:
                self.written.add(buffer)
            return {
                "pBufferInfo": [
                    vk.VkDescriptorBufferInfo(self.buffers[buffer][0], 0, max(len(buffer.data), 1))
                ]
            }
        if binding.kind == kinds.ACCELERATION_STRUCTURE:
            self.session.device.require("VK_KHR_acceleration_structure")
            handle = self.structures.of(self.resources.scenes.get(slot) or Scene([]))
            return {
                "pNext": vk.VkWriteDescriptorSetAccelerationStructureKHR(pAccelerationStructures=[handle])
            }
        view = sampler = None
        is_shadow = binding.image is not None and binding.image.depth
        if is_shadow and binding.kind == kinds.SAMPLED_IMAGE:
            raise UnsupportedError(
                "a shadow texture apart from its sampler cannot be given to the Vulkan driver"
            )
        if binding.image is not None:
            view = self._image(binding, binding.image, slot).view(
                binding.image.arrayed, binding.kind in _STORAGE_IMAGES
            )
            if binding.image.dim == "buffer":
                return {"pTexelBufferView": [view]}
        if binding.kind in (kinds.SAMPLER, kinds.COMBINED_IMAGE_SAMPLER):
            sampler = create_sampler(self.session, self.resources.sampler(slot), is_shadow)
        return {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, GENERAL)]}

    def _image(self, binding: Binding, declared: ImageType, slot: Slot) -> DeviceImage:
        image = self.resources.images.get(slot) or blank_image(declared)
        if image.dim != declared.dim:
            raise SimulationError(f"the shader wants a {declared.dim} image at {slot}, not a {image.dim} one")
        if image not in self.images:
            is_storage = image in self.stored or binding.kind in _STORAGE_IMAGES
            self.images[image] = DeviceImage(
                self.session, image, is_storage, declared.depth and not is_storage
            )
        return self.images[image]
