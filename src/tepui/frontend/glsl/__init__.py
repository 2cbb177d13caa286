"""GLSL, for Vulkan and for OpenGL, through glslang."""
