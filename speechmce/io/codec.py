"""Between trained objects and the metadata and arrays of a model file."""

import dataclasses
import typing
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.config import Settings
from speechmce.errors import SpeechMCEError
from speechmce.io.model_file import FORMAT, reading_model, write_model
from speechmce.io.paths import PathLike
from speechmce.registry import Role, class_named, name_of

Stored = TypeVar("Stored")

# For each annotation, the types of value that it allows, and whether as an array or alone.
_ALLOWED: dict[Any, tuple[tuple[str, ...], set[bool]]] = {
    Floats: (("f4", "f8"), {True}),
    Floats | float: (("f4", "f8"), {True, False}),
    Ints: (("i8",), {True}),
    float: (("f4", "f8", "i8"), {False}),
    int: (("i8",), {False}),
    Literal: (("U",), {False}),
}


def checked(arrays: Arrays, name: str, annotation: Any) -> Any:
    """An array, or a single value, of the annotated type. Kernels trust that type."""
    array, key = arrays[name], Literal if typing.get_origin(annotation) is Literal else annotation
    types, shapes = _ALLOWED.get(key, (("",), {True, False}))
    if not (array.dtype.str[1:].startswith(types) and (array.ndim > 0) in shapes):
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    return array.astype(array.dtype.newbyteorder("="), order="C") if array.ndim else array.item()


def to_arrays(stored: Any, prefix: str = "", without: str = "") -> Arrays:
    """The fields of a dataclass of arrays, numbers and strings."""
    if not dataclasses.is_dataclass(stored):
        raise SpeechMCEError(f"{type(stored).__name__} cannot be saved. Make it a dataclass.")
    names = (field.name for field in dataclasses.fields(stored) if field.name != without)
    return {prefix + name: np.asarray(getattr(stored, name)) for name in names}


def from_arrays(kind: type[Stored], arrays: Arrays, prefix: str = "", **given: Any) -> Stored:
    """The dataclass that `to_arrays` stored, after its own `validated()` if it has one."""
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in given:
            given[field.name] = checked(arrays, prefix + field.name, field.type)
    stored: Any = kind(**given)
    return stored.validated() if hasattr(stored, "validated") else stored


def encode_model(model: Any, role: Role = "model") -> tuple[dict[str, Any], Arrays]:
    kind, size = name_of(role, model), sum(map(np.size, model.parameters().values()))
    return {"kind": kind, "parameters": size}, to_arrays(model, "model/")


def decode_model(metadata: dict[str, Any], arrays: Arrays, role: Role = "model") -> Any:
    kind = class_named(role, metadata["kind"])
    return from_arrays(
        kind, kind.migrated(arrays) if hasattr(kind, "migrated") else arrays, "model/"
    )


def encode_front_end(
    front_end: Settings, prefix: str = "front_end/"
) -> tuple[dict[str, Any], Arrays]:
    """Its settings, and as arrays any fields of bytes, such as an encoder's weights."""
    settings, arrays = {"extractor": name_of("front end", front_end)}, {}
    for name, value in msgspec.structs.asdict(front_end).items():
        if isinstance(value, bytes):
            arrays[prefix + name] = np.frombuffer(value, np.uint8)
        elif hasattr(value, "extract"):
            settings[name], inner = encode_front_end(value, f"{prefix}{name}/")  # type: ignore[assignment]
            arrays |= inner
        else:
            settings[name] = msgspec.to_builtins(value)
    return settings, arrays


def decode_front_end(settings: dict[str, Any], arrays: Arrays, prefix: str = "front_end/") -> Any:
    values = dict(settings)
    # Release 0.1 named no extractor, and had only these two.
    unnamed = "sliding-cepstra" if "range_db" in values else "cepstra"
    kind = class_named("front end", values.pop("extractor", unnamed))
    for field in msgspec.structs.fields(kind):
        if field.type is bytes:
            values[field.name] = arrays[prefix + field.name].tobytes()
        elif hasattr(field.type, "extract"):
            inner = f"{prefix}{field.name}/"
            values[field.name] = decode_front_end(values[field.name], arrays, inner)
    return kind(**values)


class StoredModel:
    """Gives a dataclass `save`, `load` and `info`.

    The fields `front_end`, `model` and `moments` have fixed places in the file, and other fields
    are metadata. A subclass stores the rest, which `_special` names, by `_encode` and `_decode`.
    """

    task: ClassVar[str]
    _special: ClassVar[tuple[str, ...]] = ()

    def _encode(self) -> tuple[dict[str, Any], Arrays]:
        return {}, {}

    @classmethod
    def _decode(cls, metadata: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        return {}

    @classmethod
    def _plain_fields(cls) -> dict[str, Any]:
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        return {field.name: field.type for field in fields if field.name not in cls._special}

    def _contents(self) -> tuple[dict[str, Any], Arrays]:
        metadata, arrays = self._encode()
        for name in self._plain_fields():
            value, more = getattr(self, name), Arrays()
            if name == "front_end":
                metadata[name], more = encode_front_end(value)
            elif name == "model":
                described, more = encode_model(value)
                metadata = described | metadata
            elif name == "moments":
                more = {name: np.stack(value)}
            else:
                metadata[name] = list(value) if name in ("labels", "columns") else value
            arrays |= more
        return {"format": FORMAT, "task": self.task, **metadata}, arrays

    def info(self) -> dict[str, Any]:
        """The model file's metadata."""
        return self._contents()[0]

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model file. A file that is not a model is replaced only with `force`."""
        write_model(Path(path), *self._contents(), force=force)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or in any earlier one."""
        with reading_model(Path(path), cls.task) as (metadata, arrays):
            values = cls._decode(metadata, arrays)
            for name, kind in cls._plain_fields().items():
                if name == "front_end":
                    values[name] = decode_front_end(metadata[name], arrays)
                elif name == "model":
                    values[name] = decode_model(metadata, arrays)
                elif name == "moments":
                    rows = checked(arrays, name, Floats)
                    if not (rows.ndim == 2 and np.isfinite(rows).all() and (rows[1] > 0).all()):
                        raise ValueError("its moments are not means and variances")
                    values[name] = kind(*rows)
                else:
                    values[name] = msgspec.convert(metadata[name], kind)
            return cls(**values)
