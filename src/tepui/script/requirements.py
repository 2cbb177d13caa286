"""The `[require]` section: which dialect a script is in, its framebuffer, and what Tepui lacks of it."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final

from tepui.frontend.glsl.glslang import Version, without_comments
from tepui.script.sections import Section

COMPARISONS: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_VERSIONS: Final = {"GL": 460, "GL ES": 320, "GLSL": 460, "GLSL ES": 320}
_VULKAN_VERSION: Final = (1, 3)
_VERSION_LINE: Final = re.compile(r"(GL|GLSL)(?: CORE| COMPAT|( ES))? ?([<>=!]=|[<>]) ?(\d)\.(\d\d?)( es)?")
_LIMIT_LINE: Final = re.compile(r"(?:INT )?(GL_MAX_\w+) ?([<>=!]=|[<>]) ?(\d{1,9})")
_LIMITS: Final = {
    r"GL_MAX_(VARYING|VERTEX_OUTPUT|FRAGMENT_INPUT)_COMPONENTS": 128,
    r"GL_MAX_(VERTEX|FRAGMENT|COMPUTE)_UNIFORM_COMPONENTS": 16384,
    r"GL_MAX_(VERTEX|FRAGMENT|COMPUTE|COMBINED)_ATOMIC_COUNTERS": 4096,
    r"GL_MAX_(VERTEX|FRAGMENT|COMPUTE|COMBINED)_(ATOMIC_COUNTER_BUFFERS|SHADER_STORAGE_BLOCKS)": 16,
    r"GL_MAX_(VERTEX|FRAGMENT|COMPUTE|COMBINED)_(IMAGE_UNIFORMS|UNIFORM_BLOCKS)": 16,
    r"GL_MAX_((VERTEX|COMPUTE|COMBINED)_)?TEXTURE_IMAGE_UNITS|GL_MAX_VERTEX_ATTRIBS": 16,
    r"GL_MAX_(DRAW_BUFFERS|CLIP_DISTANCES)": 8,
}


def _names(prefix: str, names: str) -> set[str]:
    return {prefix + name for name in names.split()}


_FEATURES: Final = frozenset().union(
    _names(
        "GL_ARB_",
        """arrays_of_arrays compute_shader conservative_depth cull_distance depth_texture derivative_control
        draw_buffers draw_instanced enhanced_layouts ES2_compatibility ES3_compatibility ES3_1_compatibility
        explicit_attrib_location explicit_uniform_location fragment_coord_conventions fragment_shader
        framebuffer_object gpu_shader5 gpu_shader_int64 separate_shader_objects shader_atomic_counter_ops
        shader_atomic_counters shader_ballot shader_bit_encoding shader_group_vote shader_image_load_store
        shader_image_size shader_objects shader_precision shader_storage_buffer_object shader_texture_lod
        shading_language_420pack shading_language_packing shadow texture_float texture_gather
        texture_query_levels texture_query_lod texture_rectangle texture_rg uniform_buffer_object
        vertex_shader""",
    ),
    _names(
        "GL_",
        """AMD_shader_trinary_minmax EXT_demote_to_helper_invocation EXT_frag_depth EXT_gpu_shader4
        EXT_shader_integer_mix EXT_shader_texture_lod EXT_texture_array EXT_texture_swizzle
        MESA_shader_integer_functions OES_standard_derivatives""",
    ),
    _names(
        "VK_",
        """EXT_descriptor_indexing EXT_scalar_block_layout EXT_shader_demote_to_helper_invocation
        EXT_shader_subgroup_ballot EXT_shader_subgroup_vote KHR_8bit_storage KHR_16bit_storage
        KHR_buffer_device_address KHR_relaxed_block_layout KHR_shader_float16_int8 KHR_shader_float_controls
        KHR_shader_integer_dot_product KHR_shader_non_semantic_info KHR_shader_subgroup_extended_types
        KHR_shader_terminate_invocation KHR_spirv_1_4 KHR_storage_buffer_storage_class
        KHR_uniform_buffer_standard_layout KHR_vulkan_memory_model""",
    ),
    _names(
        "shader",
        """ClipDistance CullDistance DemoteToHelperInvocation Float16 ImageGatherExtended Int8 Int16 Int64
        IntegerDotProduct SampledImageArrayDynamicIndexing StorageBufferArrayDynamicIndexing
        StorageImageArrayDynamicIndexing StorageImageExtendedFormats StorageImageReadWithoutFormat
        StorageImageWriteWithoutFormat SubgroupExtendedTypes TerminateInvocation
        UniformBufferArrayDynamicIndexing""",
    ),
    _names(
        "",
        """bufferDeviceAddress depthClamp fragmentStoresAndAtomics imageCubeArray largePoints
        scalarBlockLayout storageBuffer8BitAccess storageBuffer16BitAccess storagePushConstant8
        storagePushConstant16 uniformAndStorageBuffer8BitAccess uniformAndStorageBuffer16BitAccess
        uniformBufferStandardLayout vertexPipelineStoresAndAtomics vulkanMemoryModel
        vulkanMemoryModelDeviceScope""",
    ),
)


@dataclass
class Requirements:
    opengl: bool = False  # piglit's and shader-db's dialect, and not VkRunner's
    glsl: Version = field(default_factory=lambda: Version(110))  # for shaders with no `#version`
    size: tuple[int, int] = (250, 250)
    color_format: str = "R8G8B8A8_UNORM"
    depth_buffer: bool = False  # of 32-bit floats, with 8 bits of stencil, whatever format is named
    unmet: list[str] = field(default_factory=list)

    def read(self, section: Section) -> None:
        uncommented = without_comments(section.text)
        for _, line in Section(section.name, uncommented, section.first_line).lines():
            line = " ".join(line.split()).removeprefix("require ")
            if not self._accept(line):
                self.unmet.append(line)

    def _accept(self, line: str) -> bool:
        self.opengl |= line.startswith(("GL", "INT GL", "!GL"))
        if found := _VERSION_LINE.fullmatch(line):
            return self._accept_version(*found.groups())
        if found := _LIMIT_LINE.fullmatch(line):
            limits = [limit for pattern, limit in _LIMITS.items() if re.fullmatch(pattern, found[1])]
            return bool(limits and COMPARISONS[found[2]](limits[0], int(found[3])))
        if found := re.fullmatch(r"vulkan (\d)(?:\.(\d))?(?:\.\d+)?", line):
            return (int(found[1]), int(found[2] or 0)) <= _VULKAN_VERSION
        if found := re.fullmatch(r"(?:SIZE|fbsize) ([1-9]\d{0,8}) ([1-9]\d{0,8})", line):
            self.size = int(found[1]), int(found[2])
        elif found := re.fullmatch(r"framebuffer (\w+)", line):
            self.color_format = found[1]
        elif re.fullmatch(r"depthstencil \w+|depthbuffer", line):
            self.depth_buffer = True
        elif line.startswith("!GL_"):
            return line[1:] not in _FEATURES
        else:
            return line in _FEATURES or line.startswith("rlimit ")
        return True

    def _accept_version(
        self, api: str, es: str | None, comparison: str, major: str, minor: str, es_suffix: str | None
    ) -> bool:
        number = int(major + minor.ljust(2, "0"))
        embedded = bool(es or es_suffix)
        if api == "GLSL" and comparison in (">=", "=="):
            self.glsl = Version(number, "es" if embedded and number > 100 else "")
        return bool(COMPARISONS[comparison](_VERSIONS[api + " ES" * embedded], number))
