"""Between a dataclass of arrays, numbers and strings, and the arrays of a model file."""

import dataclasses
from typing import Any, TypeVar

import numpy as np

from speechmce.arrays import Arrays, Floats, Ints

Stored = TypeVar("Stored")

# For each annotation, the types of value that it allows, and whether as an array or alone.
_ALLOWED: dict[Any, tuple[tuple[str, ...], set[bool]]] = {
    Floats: (("f4", "f8"), {True}),
    Floats | float: (("f4", "f8"), {True, False}),
    Ints: (("i8",), {True}),
    float: (("f4", "f8", "i8"), {False}),
    int: (("i8",), {False}),
}
_TEXT = ("U",), {False}


def to_arrays(stored: Any, prefix: str = "", without: str = "") -> Arrays:
    names = (field.name for field in dataclasses.fields(stored) if field.name != without)
    return {prefix + name: np.asarray(getattr(stored, name)) for name in names}


def from_arrays(kind: type[Stored], arrays: Arrays, prefix: str = "", **given: Any) -> Stored:
    """Each field that is not `given` must be of its annotated type, since kernels trust that."""
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in given:
            given[field.name] = checked(arrays, prefix + field.name, field.type)
    return kind(**given)


def checked(arrays: Arrays, name: str, annotation: Any) -> Any:
    array, (types, shapes) = arrays[name], _ALLOWED.get(annotation, _TEXT)
    if not (array.dtype.str[1:].startswith(types) and (array.ndim > 0) in shapes):
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    return array.astype(array.dtype.newbyteorder("="), order="C") if array.ndim else array.item()
