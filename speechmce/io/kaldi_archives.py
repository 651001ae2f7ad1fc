"""Kaldi's tables of matrices. An entry is named as if its table were a folder: `feats.scp/utt1`.

kaldi-native-io decodes and encodes. The entries are found here, since that library would run a
command that a table names, and would allocate whatever a damaged header asks for.
"""

import functools
import mmap
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.outputs.atomic import replacing_path, write_text
from speechmce.io.outputs.naming import existing
from speechmce.io.text import numbered_lines

# For each kind of binary matrix: its sizes' layout, and its bytes for a column and for a value.
_BINARY = {
    b"FM": ("<xixi", 0, 4), b"DM": ("<xixi", 0, 8),
    b"CM": ("<8xii", 8, 1), b"CM2": ("<8xii", 0, 2), b"CM3": ("<8xii", 0, 1),
}  # fmt: skip
_KEY = re.compile(rb"\s*(\S{1,1000}) ")
_OPENING = re.compile(rb"\0B(\w{2,3}) |\s*\[")
# A file, any offset into it, and any rows and columns: feats.ark:5[0:99,0:12].
_SPAN = r"(?:(\d{1,9}):(\d{1,9})|:?)"
_LOCATION = re.compile(rf"(.+?)(?::(\d{{1,15}}))?(?:\[{_SPAN}(?:,{_SPAN})?\])?")
_COPIED_AT_ONCE = 1 << 22  # Bytes.
_SPARE_ROWS = 3  # Kaldi lets a range pass the last row by so many, since times are rounded.


class Place(NamedTuple):
    """`rows` and `columns` are the first and last to use, if not all."""

    archive: Path
    offset: int
    rows: tuple[int, int] | None = None
    columns: tuple[int, int] | None = None


def is_table(path: Path) -> bool:
    return path.suffix in (".ark", ".scp") and not path.is_dir()


def _library() -> ModuleType:
    try:
        import kaldi_native_io
    except ImportError:
        raise SpeechMCEError(
            "Kaldi's ark files need the `kaldi` extra. Run `pip install kaldi-native-io`."
        ) from None
    return kaldi_native_io


@contextmanager
def _mapped(archive: Path) -> Iterator[mmap.mmap]:
    try:
        with (
            archive.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as ark,
        ):
            yield ark
    except OSError as error:
        raise SpeechMCEError(f"{archive}: {error.strerror}. Check the path.") from None
    except (ValueError, LookupError, RuntimeError, struct.error):
        raise SpeechMCEError(
            f"{archive} is not a Kaldi archive of matrices, or is truncated. Copy it again."
        ) from None


def _extent(ark: mmap.mmap, offset: int) -> tuple[int, int, int]:
    """The rows and columns of the matrix at `offset`, and where it ends."""
    if not (opening := _OPENING.match(ark, offset)):
        raise ValueError
    if opening[1]:
        layout, column_bytes, value_bytes = _BINARY[opening[1]]
        rows, columns = struct.unpack_from(layout, ark, opening.end())
        end = (
            opening.end() + struct.calcsize(layout) + columns * (column_bytes + rows * value_bytes)
        )
    else:
        end = ark.find(b"]", offset) + 1
        lines = ark[opening.end() : max(0, end - 1)].strip().split(b"\n")
        rows, columns = len(lines), len(lines[0].split())
    if min(rows, columns) < 0 or not offset < end <= len(ark):
        raise ValueError
    return rows, columns, end


def _scan(archive: Path) -> Iterator[tuple[str, Place]]:
    with _mapped(archive) as ark:
        end = 0
        while key := _KEY.match(ark, end):
            yield key[1].decode(), Place(archive, key.end())
            end = _extent(ark, key.end())[2]
        if len(ark) - end > 16 or ark[end:].strip():
            raise ValueError


def locate(name: str, folder: Path) -> Path | None:
    """Kaldi's paths start where its scripts run, which is usually some way above a table."""
    return existing(name, folder, Path(), *folder.absolute().parents)


def _listed(script: Path) -> Iterator[tuple[str, Place]]:
    faults, archive = list[SpeechMCEError](), functools.cache(locate)
    for number, line in numbered_lines(script):
        with noting(faults, f"{script}, line {number}"):
            key, *location = line.split(maxsplit=1)
            found = _LOCATION.fullmatch("".join(location))
            if not found or found[1].endswith(("|", "]")) or script.name == "wav.scp":
                raise SpeechMCEError(
                    f'"{line[:80]}" does not name a matrix. Write it like "utt1 feats.ark:5", '
                    'or like "utt1 feats.ark:5[0:99]" for some of its rows. '
                    "For a wav.scp, give its folder as a data set."
                )
            if (path := archive(found[1], script.parent)) is None:
                raise SpeechMCEError(f'there is no file "{found[1]}". Mend the path.')
            rows, columns = (
                (int(found[n]), int(found[n + 1])) if found[n] else None for n in (3, 5)
            )
            yield key, Place(path.absolute(), int(found[2] or 0), rows, columns)
    raise_together(faults)


@functools.lru_cache(64)
def _index(table: Path, *version: object) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for key, place in _listed(table) if table.suffix == ".scp" else _scan(table):
        # A slash would make the entry's name a deeper path.
        if places.setdefault(key.replace("/", "%2F"), place) != place:
            raise SpeechMCEError(f'{table} has "{key}" twice. Give each utterance its own id.')
    return places


def _places(table: Path) -> dict[str, Place]:
    if not table.is_file():
        raise SpeechMCEError(f"{table}: there is no such file. Check the path.")
    status = table.stat()
    return _index(table.absolute(), status.st_size, status.st_mtime_ns)


def entries(table: Path) -> list[Path]:
    return [table / name for name in _places(table)]


def archives_of(paths: Iterable[Path]) -> set[Path]:
    """The archives that hold those of `paths` that are entries of a table."""
    places = (_places(path.parent).get(path.name) for path in paths if is_table(path.parent))
    return {place.archive for place in places if place}


def _place(path: Path) -> Place:
    if (place := _places(path.parent).get(path.name)) is None:
        raise SpeechMCEError(f'{path.parent} has no utterance "{path.name}". Check its ids.')
    return place


def _used(path: Path, place: Place, ark: mmap.mmap) -> tuple[slice, slice]:
    """The rows and columns that an entry stands for."""
    height, width, _ = _extent(ark, place.offset)

    def within(span: tuple[int, int] | None, size: int, spare: int, name: str) -> slice:
        if span is None:
            return slice(0, size)
        if not (span[0] <= span[1] < size + spare and span[0] < size):
            raise SpeechMCEError(
                f"{path} asks for {name} {span[0]} to {span[1]} of a matrix that has {size}. "
                "A range gives the first and the last, counted from 0."
            )
        return slice(span[0], min(size, span[1] + 1))

    rows = within(place.rows, height, _SPARE_ROWS, "rows")
    return rows, within(place.columns, width, 0, "columns")


def matrix_shape(path: Path) -> tuple[int, int]:
    place = _place(path)
    with _mapped(place.archive) as ark:
        rows, columns = _used(path, place, ark)
    return rows.stop - rows.start, columns.stop - columns.start


def read_matrix(path: Path) -> Floats:
    place, library = _place(path), _library()
    with _mapped(place.archive) as ark:
        used = _used(path, place, ark)
        matrix = library.FloatMatrix.read(f"{place.archive.absolute()}:{place.offset}")
        return matrix.numpy()[used].copy()


def copy_wave(archive: Path, offset: int, target: Path) -> None:
    """Copy out the WAV file that starts at `offset`, as `wav.ark:5` names one."""
    with _mapped(archive) as ark:
        header = ark[offset : offset + 12]
        end = offset + 8 + int.from_bytes(header[4:8], "big" if header[3:4] == b"X" else "little")
        if header[:4] not in (b"RIFF", b"RIFX") or header[8:] != b"WAVE" or end > len(ark):
            raise SpeechMCEError(
                f"{archive} has no whole WAV file at byte {offset}. Write the archive and its "
                "wav.scp again with wav-copy."
            )
        with target.open("wb") as file:
            for start in range(offset, end, _COPIED_AT_ONCE):
                file.write(ark[start : min(end, start + _COPIED_AT_ONCE)])


def write_matrices(archive: Path, matrices: Iterable[tuple[str, Floats]]) -> list[Path]:
    """Write `archive`, and beside it a `.scp` in C byte order. Keys hold no spaces."""
    library = _library()
    with replacing_path(archive) as partial:
        try:
            with library.FloatMatrixWriter(f"ark:{partial.absolute()}") as writer:
                for key, matrix in matrices:
                    writer.write(key, matrix)
        except RuntimeError:
            raise OSError("the disk refused it") from None
    lines = [f"{key} {archive.absolute()}:{place.offset}\n" for key, place in _scan(archive)]
    write_text(archive.with_suffix(".scp"), "".join(sorted(lines, key=str.encode)))
    return entries(archive)
