"""ISOLET: 617 features of 7,797 spoken letters, in five parts of 30 speakers each.

Made by Cole and Fanty, and published as data set 54 of the UCI repository under CC BY 4.0. The
last column is the letter, from 1 to 26. Upstream, parts 1 to 4 are one file.
"""

import string
import subprocess
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.corpora.reading import check_count, read_numbers
from speechmce.errors import SpeechMCEError
from speechmce.patterns.table import Table

URL = "https://archive.ics.uci.edu/static/public/54/isolet.zip"
ROWS = 6238, 1559
_COLUMNS = 618
_JOINED = "isolet1+2+3+4"


def _read(folder: Path, stem: str) -> Floats:
    packed = folder / f"{stem}.data.xz"
    return read_numbers(packed if packed.is_file() else packed.with_suffix(""), _COLUMNS)


def _table(parts: dict[int, Floats]) -> Table:
    """Rows name no speakers, but no speaker is in two parts, so a part stands for its speakers."""
    rows = np.concatenate(list(parts.values()))
    letters = np.array(list(string.ascii_uppercase)).take(rows[:, -1].astype(int) - 1, mode="clip")
    return Table.of(rows[:, :-1], letters, np.repeat(list(parts), list(map(len, parts.values()))))


def split(folder: Path) -> tuple[Table, Table]:
    """Parts 1 to 4 for training, and part 5 for testing."""
    if any(folder.glob(f"{_JOINED}.data*")):
        training = np.array_split(_read(folder, _JOINED), 4)
    else:
        training = [_read(folder, f"isolet{part}") for part in range(1, 5)]
    return _table(dict(enumerate(training, 1))), _table({5: _read(folder, "isolet5")})


def verify(folder: Path) -> None:
    for packed in folder.glob("*.data.Z"):
        # Python has no reader for the format of `compress`, and gzip has.
        try:
            subprocess.run(["gzip", "-d", packed.absolute()], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            raise SpeechMCEError(f"gzip is missing or could not unpack {packed.name}") from None
    check_count(tuple(map(len, split(folder))), ROWS, "rows for training and testing")
