"""Features in files: NumPy's `.npy`, HTK's format, and the entries of Kaldi's tables.

Such a file stands in for a recording. Where audio counts samples, it counts ticks of 100 ns.
"""

import functools
import io
import logging
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.io import kaldi_archives
from speechmce.io.limits import LARGEST_FEATURE
from speechmce.io.outputs.atomic import replacing, write_text
from speechmce.io.paths import holds_features
from speechmce.io.text import read_text

logger = logging.getLogger(__name__)

TICKS_A_SECOND = 10_000_000
MOST_COLUMNS = 8000
_USUAL_SHIFT = TICKS_A_SECOND // 100
_SHIFT_FILE = "frame_shift"
_HTK_HEADER = struct.Struct(">iihH")  # Frames, ticks between them, bytes in one, and their kind.
_HTK_USER, _HTK_COMPRESSED, _HTK_NOT_FEATURES = 9, 0o2000, (0, 5, 10)
_HTK_SCALING_ROWS = 4


class Shape(NamedTuple):
    frames: int
    columns: int
    shift: int  # In ticks.


def _unreadable(path: Path, cause: str) -> SpeechMCEError:
    return SpeechMCEError(
        f"{path} cannot be read as features: {cause}. "
        "Save it again as finite numbers, with a row for each frame."
    )


@functools.lru_cache(1)
def _assume_usual_shift() -> int:
    logger.warning(
        "Frames are taken to be 10 ms apart. If they are not, write their spacing in seconds, "
        'such as 0.02, in a file named "%s" in their folder or in one above it.',
        _SHIFT_FILE,
    )
    return _USUAL_SHIFT


def _stated_shift(path: Path) -> int:
    """From the nearest `frame_shift` file, as Kaldi keeps one."""
    for folder in path.absolute().parents:
        if (source := folder / _SHIFT_FILE).is_file():
            text = read_text(source).strip()
            try:
                if 0.001 <= (seconds := float(text.replace(",", "."))) <= 1:
                    return round(seconds * TICKS_A_SECOND)
            except ValueError:
                pass
            raise SpeechMCEError(
                f'{source}: "{text[:40]}" is not a time from 0.001 to 1 s. Write it like 0.02.'
            )
    return _assume_usual_shift()


def _numpy_rows(path: Path) -> np.ndarray:
    try:
        rows = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # A damaged header surfaces as almost any exception.
        raise _unreadable(path, "it is truncated, or is not a NumPy array of numbers") from error
    # An encoder's output is often still a batch of one.
    rows = rows[0] if rows.ndim == 3 and len(rows) == 1 else rows
    if rows.ndim != 2 or rows.dtype.kind not in "fiu":
        raise _unreadable(path, f"it holds {rows.dtype} of shape {rows.shape}")
    return rows


def _htk_rows(path: Path) -> tuple[np.ndarray, int, Floats | None]:
    """The stored rows, their spacing, and the scales and offsets if they are compressed."""
    size = path.stat().st_size - _HTK_HEADER.size
    with path.open("rb") as file:
        frames, shift, width, kind = _HTK_HEADER.unpack(file.read(12).ljust(12, b"\0"))
    compressed = kind & _HTK_COMPRESSED
    dtype, extra = (np.dtype(">i2"), _HTK_SCALING_ROWS) if compressed else (np.dtype(">f4"), 0)
    sane = frames > extra and width > 0 and width % dtype.itemsize == 0
    if not sane or not 10_000 <= shift <= TICKS_A_SECOND or kind & 0o77 in _HTK_NOT_FEATURES:
        raise _unreadable(path, "its header is not that of big-endian HTK features")
    if not 0 <= size - frames * width <= 2:  # A checksum may follow.
        raise _unreadable(path, f"it has {size} bytes, and its header promises {frames * width}")
    rows = np.memmap(path, dtype, "r", _HTK_HEADER.size, (frames, width // dtype.itemsize))
    scaling = rows[:extra].reshape(-1).view(">f4").reshape(2, -1) if compressed else None
    return rows[extra:], shift, scaling


def _checked(path: Path) -> Path:
    if not holds_features(path):
        raise SpeechMCEError(
            f"{path} is not a file of features, and the rest of the data or the model is for "
            "features. Give .npy, HTK or Kaldi files from the same extractor."
        )
    if not kaldi_archives.is_table(path.parent) and not path.is_file():
        raise SpeechMCEError(f"{path}: there is no such file. Check the path.")
    return path


def feature_shape(path: Path) -> Shape:
    if kaldi_archives.is_table(_checked(path).parent):
        shape = Shape(*kaldi_archives.matrix_shape(path), _stated_shift(path))
    elif path.suffix.lower() == ".npy":
        frames, columns = _numpy_rows(path).shape
        shape = Shape(frames, columns, _stated_shift(path))
    else:
        rows, shift, _ = _htk_rows(path)
        shape = Shape(len(rows), rows.shape[1], shift)
    size = f"{shape.frames} by {shape.columns}"
    if shape.frames == 0 or not 1 <= shape.columns <= MOST_COLUMNS:
        raise _unreadable(path, f"it is {size}, and a row has 1 to {MOST_COLUMNS} values")
    return shape


def read_features(path: Path, first: int = 0, last: int | None = None) -> Floats:
    """Frames `first` to `last`, as float32. Of a `.npy` or HTK file, only those are read."""
    with np.errstate(all="ignore"):
        if kaldi_archives.is_table(_checked(path).parent):
            rows = kaldi_archives.read_matrix(path)[first:last]
        elif path.suffix.lower() == ".npy":
            rows = _numpy_rows(path)[first:last]
        else:
            stored, _, scaling = _htk_rows(path)
            rows = stored[first:last]
            rows = rows if scaling is None else (rows + scaling[1]) / scaling[0]
        frames = np.array(rows, np.float32, order="C")
    if not np.abs(frames).max(initial=0) <= LARGEST_FEATURE:
        raise _unreadable(path, f"it holds NaN, or values beyond {LARGEST_FEATURE:g}")
    return frames


@functools.lru_cache(16)
def _header(suffix: str, shape: Shape) -> bytes:
    if suffix != ".npy":
        return _HTK_HEADER.pack(shape.frames, shape.shift, 4 * shape.columns, _HTK_USER)
    # NumPy pads it, so that its length does not depend on the count of rows.
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape[:2]}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def write_features(path: Path, blocks: Iterable[Floats], shift: int) -> None:
    """Write successive blocks of frames as `.npy`, or else for HTK. `shift` is in ticks."""
    shape = Shape(0, 1, shift)
    with replacing(path, durable=False) as file:
        file.write(_header(path.suffix, shape))
        for block in blocks:
            shape = Shape(shape.frames + len(block), block.shape[1], shift)
            if path.suffix != ".npy" and shape.columns > MOST_COLUMNS:
                raise SpeechMCEError(f"{path}: HTK's format cannot hold so many columns. Use .npy.")
            file.write(np.ascontiguousarray(block, "<f4" if path.suffix == ".npy" else ">f4").data)
        file.seek(0)
        file.write(_header(path.suffix, shape))


def state_shift(folder: Path, shift: int) -> None:
    """Record the spacing for formats that have no field for it."""
    if not (path := folder / _SHIFT_FILE).exists():
        write_text(path, f"{shift / TICKS_A_SECOND}\n")
    elif _stated_shift(path) != shift:
        raise SpeechMCEError(
            f"{path} states another spacing of frames than {shift / TICKS_A_SECOND} s, for "
            "the features in that folder. Choose another -o, or remove those and that file."
        )
