"""The model file: a NumPy `.npz` archive of arrays and JSON metadata, with no pickle."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.atomic import replacing
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.registry import UnknownClass

FORMAT = 1
BUILT_IN_MODELS = {"english": Path(__file__).parents[1] / "built_in" / "english.model"}
MOST_BYTES = 1 << 30
_MOST_INFLATION = 20
_MOST_EMPTY_SIDE = 10_000
_TASKS = {
    "words": "a recogniser of single words (made by `train` from labelled clips)",
    "strings": "a recogniser of connected words (made by `train` from transcripts)",
    "table": "a classifier of a table's rows (made by `train` from a CSV of numbers)",
    "spotter": "a spotter (made by `enroll`, for `spot`)",
}


class _Unsuitable(SpeechMCEError):
    """A sound model that is for another task or a later release."""


def model_path(path: Path) -> Path:
    """The file of the built-in model of that name, unless there is a file at `path`."""
    return path if path.is_file() else BUILT_IN_MODELS.get(str(path), path)


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            member = archive.getinfo("metadata.npy")
            if member.file_size > _MOST_INFLATION * path.stat().st_size:
                return False
            return {"format", "task"} <= json.loads(_read_array(archive, member).tobytes()).keys()
    except Exception:  # Another kind of file can surface as almost any exception.
        return False


MODEL = OutputKind("a speechmce model", _is_model)


def write_model(
    path: Path, metadata: dict[str, Any], arrays: Arrays, *, force: bool = False
) -> None:
    """Only an earlier model is replaced, unless `force` is set."""
    OutputGuard(force=force).check(path, MODEL)
    text = json.dumps({"format": FORMAT, **metadata}, allow_nan=False)
    if len(text) + sum(np.asarray(one).nbytes + 1024 for one in arrays.values()) > MOST_BYTES:
        raise SpeechMCEError(f"{path} would be over the limit of 1 GiB. Train a smaller model.")
    with replacing(path) as file:
        np.savez(
            file, allow_pickle=False, metadata=np.frombuffer(text.encode(), np.uint8), **arrays
        )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        # Sized by the bytes that are there, never by what the header claims.
        values = np.frombuffer(file.read(member.file_size), dtype)
    if dtype.kind not in "biufU" or (dtype.kind == "f" and np.isnan(values).any()):
        raise ValueError(f"{member.filename} does not hold numbers")
    # Without this, an empty array could claim a huge side.
    if max(shape, default=0) > max(values.size, _MOST_EMPTY_SIDE):
        raise ValueError(f"{member.filename} has the shape {shape}")
    return values.reshape(shape, order="F" if fortran else "C").copy()


@contextmanager
def reading_model(path: Path, task: str | None = None) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Metadata and arrays. A fault in making sense of them is reported as a damaged file.

    With `task`, a model for any other is refused.
    """
    if not model_path(path).is_file():
        raise SpeechMCEError(f"{path}: there is no such model file. Check the path.")
    try:
        with zipfile.ZipFile(model_path(path)) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.filelist}
            # We never compress, so a small file that claims to hold much is not ours.
            claimed = sum(member.file_size for member in members.values())
            if claimed > min(MOST_BYTES, _MOST_INFLATION * model_path(path).stat().st_size):
                raise ValueError(f"it claims to hold {claimed >> 20} MiB")
            metadata = json.loads(_read_array(archive, members.pop("metadata")).tobytes())
            if (version := int(metadata["format"])) > FORMAT:
                raise _Unsuitable(
                    f"{path} has model format {version}, and this release reads {FORMAT}. "
                    "Upgrade speechmce."
                )
            if version != FORMAT:
                raise ValueError(f"its format is {version}")
            if task is not None and (found := str(metadata["task"])) != task:
                has, needs = (_TASKS.get(name, f"a {name} model") for name in (found, task))
                raise _Unsuitable(f"{path} is {has}, and this needs {needs}.")
            arrays = {name: _read_array(archive, member) for name, member in members.items()}
        yield metadata, arrays
    except _Unsuitable:
        raise
    except UnknownClass as error:
        raise SpeechMCEError(f"{path}: {error}") from None
    except Exception as error:  # Damage can surface as almost any exception.
        raise SpeechMCEError(
            f"{path} is not a speechmce model, or is damaged ({str(error).rstrip('.')}). "
            "Copy it again, or train a new one."
        ) from error


def task_of(path: Path) -> str:
    """What a model is for: "words", "strings", "table" or "spotter"."""
    with reading_model(path) as (metadata, _):
        return str(metadata["task"])
