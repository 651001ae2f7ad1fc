"""Two classic tables of vowels.

`vowel-context.data` is Deterding's: 11 vowels by 15 speakers, as 10 log area ratios, with its own
split. It is data set 152 of the UCI repository. `pb52.csv` is Peterson and Barney's: the pitch and
formants of 10 vowels by 76 speakers, from the R package phonTools under the MIT licence.
"""

from pathlib import Path

from speechmce.corpora.reading import check_count, read_numbers
from speechmce.errors import SpeechMCEError
from speechmce.patterns import Table, read_table

URL = "https://archive.ics.uci.edu/static/public/152/connectionist+bench+vowel+recognition+deterding+data.zip"
DETERDING_ROWS = 528, 462
_VOWELS = "hid", "hId", "hEd", "hAd", "hYd", "had", "hOd", "hod", "hUd", "hud", "hed"


def deterding(folder: Path) -> tuple[Table, Table]:
    """Eight speakers for training, and seven for testing."""
    rows = read_numbers(folder / "vowel-context.data", 14)
    vowels = [_VOWELS[int(number) % len(_VOWELS)] for number in rows[:, -1]]
    table, tested = Table.of(rows[:, 3:-1], vowels, rows[:, 1].astype(int)), rows[:, 0] == 1
    return table[~tested], table[tested]


def peterson_barney(folder: Path) -> Table:
    """f0 to f3, in hertz."""
    path = folder / "pb52.csv"
    if not path.is_file():
        raise SpeechMCEError(
            f"{path} is missing: it is published only as R data. In R, install phonTools and run "
            'data(pb52, package="phonTools"); write.csv(pb52, "pb52.csv"), then move it there.'
        )
    return read_table(path, label="vowel", ignore=["type", "sex", "repetition"])


def verify(folder: Path) -> None:
    check_count(tuple(map(len, deterding(folder))), DETERDING_ROWS, "rows for training and testing")
