"""Fits the caller's numbers and arrays to the types that a shader declares, or says why they do not fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from tepui.errors import UsageError
from tepui.ir import interface as ir
from tepui.script.uniforms import scalars
from tepui.sim.arrays import Array, Bytes


def _dtype(scalar: ir.DataType) -> np.dtype[Any]:
    return np.dtype("uint32" if scalar.kind == "bool" else f"{scalar.kind}{scalar.bits}")


def lone_member(binding: ir.Binding) -> ir.Member | None:
    """The array that is all of a storage buffer, and by which people know it."""
    members = binding.layout.members if binding.layout else []
    return members[0] if binding.kind == ir.STORAGE_BUFFER and len(members) == 1 else None


def _has_64_bits(layout: ir.DataType) -> bool:
    inner = [layout.element] if layout.element else [member.data_type for member in layout.members]
    return layout.bits == 64 or any(map(_has_64_bits, inner))


def check_width(name: object, layout: ir.DataType | None, array: Array) -> None:
    """NumPy's 64-bit defaults, read as 32-bit words, would give nonsense silently."""
    if layout and (array.dtype == np.float64 or (array.dtype == np.int64 and not _has_64_bits(layout))):
        raise UsageError(f"{name!r} holds no {array.dtype}, which the array is")


def check_dtype(name: object, binding: ir.Binding, array: Array) -> None:
    lone = lone_member(binding)
    if lone is None or array.dtype.fields or array.dtype == np.uint8:
        return
    scalar = lone.data_type
    while scalar.element:
        scalar = scalar.element
    if scalar.kind != "struct":
        wanted, given = _dtype(scalar), array.dtype
        if (
            wanted.itemsize != given.itemsize
            or (wanted.kind == "f") != (given.kind == "f")
            or not given.isnative
        ):
            raise UsageError(f"{name!r} holds {wanted}, and the array is {given}")
        _check_rows(name, lone.data_type, array)


def _check_rows(name: object, held: ir.DataType, array: Array) -> None:
    """An array of `vec3` has gaps, which rows of three numbers lack."""
    row = held.element
    if row and row.kind == "vector" and array.ndim > 1 and array.shape[-1] == row.length:
        apart = held.stride // array.itemsize
        if apart > row.length:
            raise UsageError(f"the vectors of {name!r} lie {apart} numbers apart: pad each row to {apart}")


def checked_numbers(name: str, value: object, dtypes: list[np.dtype[Any]]) -> list[Array]:
    """The numbers in `value`, each as its type, which must hold it exactly if it is an integer type."""
    if np.asarray(value).dtype.kind not in "biuf":
        raise UsageError(f"{name!r} takes numbers, not {value!r}")
    numbers = np.asarray(value, object).ravel().tolist()  # as one type, large integers could become floats
    if len(numbers) != len(dtypes):
        raise UsageError(f"{name!r} takes {len(dtypes)} numbers, not {len(numbers)}")
    for number, dtype in zip(numbers, dtypes, strict=True):
        if dtype.kind != "f" and not (
            np.iinfo(dtype).min <= number <= np.iinfo(dtype).max and number % 1 == 0
        ):
            raise UsageError(f"{name!r} is {dtype}, which cannot hold {number}")
    return [np.array([number], dtype) for number, dtype in zip(numbers, dtypes, strict=True)]


def pack(member: ir.Member, value: object, data: Bytes) -> None:
    """Write numbers in the order of declaration: a matrix column by column."""
    places = list(scalars(member.data_type, member.offset))
    numbers = checked_numbers(member.name, value, [_dtype(scalar) for _, scalar in places])
    for (offset, _), number in zip(places, numbers, strict=True):
        data[offset : offset + number.itemsize] = number.view(np.uint8)
