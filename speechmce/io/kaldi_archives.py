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
from speechmce.io.atomic import replacing_path, write_text
from speechmce.io.naming import existing
from speechmce.io.text import numbered_lines

# For each kind of binary matrix: its sizes' layout, and its bytes for a column and for a value.
_BINARY = {
    b"FM": ("<xixi", 0, 4), b"DM": ("<xixi", 0, 8),
    b"CM": ("<8xii", 8, 1), b"CM2": ("<8xii", 0, 2), b"CM3": ("<8xii", 0, 1),
}  # fmt: skip
_KEY = re.compile(rb"\s*(\S{1,1000}) ")
_OPENING = re.compile(rb"\0B(\w{2,3}) |\s*\[")


class Place(NamedTuple):
    archive: Path
    offset: int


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
            if not (found := re.fullmatch(r"(\S+)\s+(.+):(\d{1,15})", line)):
                raise SpeechMCEError(
                    f'"{line[:80]}" does not name a matrix. Write it like "utt1 feats.ark:5". '
                    "For a wav.scp, give its folder as a data set."
                )
            if (path := archive(found[2], script.parent)) is None:
                raise SpeechMCEError(f'there is no file "{found[2]}". Mend the path.')
            yield found[1], Place(path.absolute(), int(found[3]))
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


def entry(table: Path, key: str) -> Path:
    return table / key.replace("/", "%2F")


def entries(table: Path) -> list[Path]:
    return [table / name for name in _places(table)]


def _place(path: Path) -> Place:
    if (place := _places(path.parent).get(path.name)) is None:
        raise SpeechMCEError(f'{path.parent} has no utterance "{path.name}". Check its ids.')
    return place


def matrix_shape(path: Path) -> tuple[int, int]:
    archive, offset = _place(path)
    with _mapped(archive) as ark:
        return _extent(ark, offset)[:2]


def read_matrix(path: Path) -> Floats:
    (archive, offset), library = _place(path), _library()
    with _mapped(archive) as ark:
        _extent(ark, offset)
        return library.FloatMatrix.read(f"{archive.absolute()}:{offset}").numpy().copy()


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
