"""GLSL as written for OpenGL and OpenGL ES, which glslang cannot turn into SPIR-V for Vulkan as it is.

Each unit is preprocessed under its own version, rewritten token by token into a recent desktop GLSL with
every token on its own line, and compiled under glslang's relaxed Vulkan rules, which gather loose uniforms
into a block. Locations and bindings are then assigned in the SPIR-V, where all sizes are known.
"""

from tepui.frontend.opengl.program import compile_opengl

__all__ = ["compile_opengl"]
