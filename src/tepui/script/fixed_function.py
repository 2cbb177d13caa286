"""OpenGL's built-in uniforms, as far as a script can change them or they start other than zero."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from tepui.errors import TepuiError
from tepui.script.commands import Numbers
from tepui.script.outcome import SkipError
from tepui.script.textures import DEPTH_MODES, Texture
from tepui.sim.arrays import Array


def projection(bounds: Numbers, perspective: bool) -> Array:
    """The matrix of glOrtho or glFrustum."""
    left, right, bottom, top, near, far = bounds
    if left == right or bottom == top or near == far or (perspective and min(near, far) <= 0):
        raise TepuiError("the projection's volume is empty")
    extent = np.array([right - left, top - bottom, far - near, 1])
    x, y, z = right + left, top + bottom, far + near
    if perspective:
        rows = [(2 * near, 0, x, 0), (0, 2 * near, y, 0), (0, 0, -z, -2 * far * near), (0, 0, -1, 0)]
    else:
        rows = [(2, 0, 0, -x), (0, 2, 0, -y), (0, 0, -2, -z), (0, 0, 0, 1)]
    matrix: Array = np.array(rows) / extent[:, None]
    return matrix


def transform_uniforms(matrix: Array) -> dict[str, ArrayLike]:
    """Every matrix, column by column, for this projection and an identity model-view."""
    identity = np.eye(4)
    uniforms: dict[str, ArrayLike] = {
        "gl_NormalMatrix": np.eye(3),
        "gl_NormalScale": 1,
        "gl_DepthRange": (0, 1, 1),
    }
    for name, rows, count in (
        ("gl_ModelViewMatrix", identity, 1),
        ("gl_ProjectionMatrix", matrix, 1),
        ("gl_ModelViewProjectionMatrix", matrix, 1),
        ("gl_TextureMatrix", identity, 8),
    ):
        for suffix, value in (("", rows), ("Inverse", np.linalg.inv(rows))):
            uniforms[name + suffix] = [value.T] * count
            uniforms[f"{name}{suffix}Transpose"] = [value] * count
    return uniforms


def depth_mode_uniform(textures: Iterable[Texture]) -> ArrayLike:
    """The scale and then the bias that spread a shadow comparison over four channels."""
    modes = {texture.depth_mode for texture in textures if texture.depth_mode} or {"luminance"}
    if len(modes) > 1:
        raise SkipError("depth textures with different depth modes in one draw are not supported")
    swizzle = np.array(DEPTH_MODES[modes.pop()])
    return [swizzle == 0, swizzle == 5]
