"""Gives each resource of a program the buffer or texture that the script has for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tepui.errors import TepuiError
from tepui.frontend.shader import OpenGLBinding, Shader
from tepui.ir.interface import Binding, ImageType, Interface
from tepui.script import commands as c
from tepui.script.buffers import PUSH
from tepui.script.textures import Texture
from tepui.script.uniforms import Block, Path, parse_path
from tepui.sim.resources import Buffer, Dim, Image, Resources, Slot


@dataclass
class Objects:
    """What a script has created."""

    buffers: dict[c.BufferName, Buffer]
    textures: dict[int, Texture] = field(default_factory=dict)  # by texture unit
    images: dict[int, Image] = field(default_factory=dict)  # by image unit


@dataclass
class _Opaque:
    """A sampler or image uniform, or an array of them, and the unit that each element reads."""

    type: ImageType
    origin: OpenGLBinding
    units: list[int]


class Bindings:
    """Vulkan's shaders find buffers by set and binding; OpenGL's also have uniforms set by name."""

    def __init__(self, objects: Objects, stages: Sequence[tuple[Shader, Interface]]) -> None:
        self._objects = objects
        self._buffers: dict[Slot, Buffer] = {}
        self._blocks: dict[Slot, Block] = {}
        self._opaque: dict[Slot, _Opaque] = {}
        for shader, interface in stages:
            self._add_stage(shader, interface)
        for shader, _ in stages:
            for name, scalars in shader.opengl.initial_values.items() if shader.opengl else ():
                for block in self._blocks.values():
                    if not block.name:
                        block.write([name], np.array(scalars, np.uint64))

    def _add_stage(self, shader: Shader, interface: Interface) -> None:
        if shader.opengl is None:
            for name, buffer in self._objects.buffers.items():
                if name != PUSH:
                    self._buffers[Slot(name.set, name.binding)] = buffer
            return
        for variable in interface.bindings:
            origin = shader.opengl.bindings[variable.set, variable.binding]
            count = math.prod(origin.shape)
            if variable.image:
                units = [0] * count if origin.number is None else [origin.number + i for i in range(count)]
                self._opaque[Slot(variable.set, variable.binding)] = _Opaque(variable.image, origin, units)
            else:
                for element in range(count):
                    self._add_buffer(variable, origin, element)

    def _add_buffer(self, variable: Binding, origin: OpenGLBinding, element: int) -> None:
        slot = Slot(variable.set, variable.binding, element)
        number = 0 if origin.number is None else origin.number + element
        buffer = self._objects.buffers.get(c.BufferName(origin.kind, 0, number))
        if origin.kind in ("default", "ubo") and variable.layout:
            self._blocks[slot] = Block(origin.name, variable.layout, element, buffer)
            buffer = self._blocks[slot].buffer
        if buffer:
            self._buffers[slot] = buffer

    def set_uniform(self, command: c.SetUniform) -> bool:
        """Says whether the program has the uniform."""
        path = parse_path(command.name)
        numbers = np.frombuffer(command.data, command.type.code)
        found = self._set_units(path, numbers.tolist())
        for block in self._blocks.values():
            if block.element == command.block_index or not block.name:
                found |= block.write(path, numbers, command.type)
        return found

    def has_built_in(self, name: str) -> bool:
        return any(name in block.member_names for block in self._blocks.values() if not block.name)

    def set_built_in(self, name: str, values: ArrayLike) -> None:
        for block in self._blocks.values():
            if not block.name and name in block.member_names:
                block.write([name], np.asarray(values, np.float32).reshape(-1))

    def _set_units(self, path: Path, units: Sequence[int]) -> bool:
        matches = [opaque for opaque in self._opaque.values() if path[0] == opaque.origin.name]
        for opaque in matches:
            shape = opaque.origin.shape
            indices = [*path[1:], *[0] * (len(shape) + 1 - len(path))]
            first = 0
            for index, length in zip(indices, [*shape, 0], strict=False):
                if not isinstance(index, int) or index >= length:
                    raise TepuiError(f"{opaque.origin.name} has no such element")
                first = first * length + index
            for element, unit in zip(range(first, len(opaque.units)), units, strict=False):
                opaque.units[element] = unit
        return bool(matches)

    def resources(self) -> Resources:
        resources = Resources(dict(self._buffers), push_constants=self._objects.buffers[PUSH].data)
        for first, opaque in self._opaque.items():
            for element, unit in enumerate(opaque.units):
                slot, image = first._replace(element=element), None
                if opaque.origin.kind == "image":
                    image = self._objects.images.get(unit)
                elif texture := self._objects.textures.get(unit):
                    image, resources.samplers[slot] = (
                        texture.sampled_image(opaque.type.depth),
                        texture.sampler,
                    )
                resources.images[slot] = (
                    image if image and image.dim == opaque.type.dim else _black(opaque.type)
                )
        return resources


def _black(wanted: ImageType) -> Image:
    """What OpenGL reads where no complete texture of the right kind is bound."""
    format_name = {"float": "r32f", "int": "r32i", "uint": "r32ui"}[wanted.sampled_type]
    return Image(cast(Dim, wanted.dim), 1, layers=6 if wanted.dim == "cube" else 1, format=format_name)
