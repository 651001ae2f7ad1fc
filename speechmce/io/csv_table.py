"""CSV as spreadsheets save it: a header, then a row for each pattern, clip or time mark."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.csv_numbers import AMBIGUOUS, column_numbers, decimal_marks
from speechmce.io.text import read_text

logger = logging.getLogger(__name__)

LARGEST = 1e30  # Its square can still be summed.
_DELIMITERS = ",;\t|"
_SNIFFED_LINES = 30
_QUOTED = re.compile(r' *"((?:[^"]|"")*+)" *')
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|sum|summe|somme|suma|gesamt\w*|mean|average|avg"
    r"|median|overall|合計|合计|总计|итого)( \(.*\))? ?[:.]?",
    re.I,
)
_MOST_TOTALS = 5
_GUARDED = re.compile("'+[-=+@]")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", _tidy(name).casefold())


def _unquoted(cell: str) -> str:
    return found[1].replace('""', '"') if (found := _QUOTED.fullmatch(cell)) else cell


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers."""
    if delimiter == "\t" and "\t" in text:
        # Most writers of TSV quote nothing, so a quote in a sentence must not join lines.
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        tabs = (line.count("\t") for _, line in lines)
        if len(set(dropwhile(lambda count: count == 0, tabs))) == 1:
            for number, line in lines:
                cells = line.split("\t")
                cells = list(map(_unquoted, cells)) if '"' in line else cells
                if any(map(str.strip, cells)):
                    yield number, cells
            return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    except csv.Error as error:
        raise SpeechMCEError(
            f"{path}, line {reader.line_num}: {error}. Check its quotes, and save it as CSV."
        ) from None


def _check_quotes(path: Path, rows: list[tuple[int, list[str]]], delimiter: str) -> None:
    """A cell may hold line breaks, but not lines that are whole rows."""
    for last, row in rows:
        if len(row) > 1 and "\n" in (joined := delimiter.join(row)):
            lines = joined.removesuffix("\n").split("\n")
            counts = [line.count(delimiter) for line in lines if line.strip()]
            tabbed = any(re.search(r"\n.*\t.*\t", cell) for cell in row)
            if tabbed or (len(counts) > 1 and min(counts) >= len(row) - 1):
                raise SpeechMCEError(
                    f"{path}, line {last - len(lines) + 1}: a quote opens here and takes in the "
                    f'rows up to line {last}. Close it, and write a quote within a cell as "".'
                )


def _delimiter(text: str, path: Path) -> str:
    """The one that splits the most of the first lines into equally many cells."""
    start = "\n".join(text.lstrip().split("\n", _SNIFFED_LINES)[:_SNIFFED_LINES])

    def evidence(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in _rows(start, delimiter, path) if len(row) > 1)
        return max(((lines, width) for width, lines in widths.items()), default=(0, 0))

    return max(_DELIMITERS, key=evidence)


@dataclass(frozen=True)
class CSVTable:
    """The cells of a file, by column. Names match whatever their case and spacing."""

    path: Path
    names: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]
    delimiter: str

    @classmethod
    def read(cls, path: Path, *, least_rows: int = 1) -> Self:
        # Excel reads the delimiter from a first line such as "sep=;".
        text = re.sub(r"\Asep=.\n", "\n", read_text(path))
        delimiter = _delimiter(text, path)
        rows = list(_rows(text, delimiter, path))
        if '"' in text:
            _check_quotes(path, rows, delimiter)
        filled = [sum(map(bool, map(str.strip, row))) for _, row in rows[:_SNIFFED_LINES]]
        # A title or a note above the header fills only its first cell.
        top = next((n for n, count in enumerate(filled) if count > 1), 0)
        if len(rows) <= top + least_rows:
            raise SpeechMCEError(
                f"{path} holds no patterns, clips or marks. Give it a header, and a row for each."
            )
        names = [_tidy(name) for name in rows[top][1]]
        while not names[-1]:
            names.pop()
        width, body = len(names), rows[top + 1 :]
        raise_together([
            SpeechMCEError(
                f"{path}, line {line} has {len(row)} cells, and the header on line {rows[top][0]} "
                f"has {width}. Give each row a cell for each column, and remove any notes."
            )
            for line, row in body
            if len(row) != width and (len(row) < width or any(map(str.strip, row[width:])))
        ])  # fmt: skip
        for key, count in Counter(name.casefold() for name in names if name).items():
            if count > 1:
                raise SpeechMCEError(f'{path} has {count} columns "{key}". Rename all but one.')
        columns = list(zip(*(row for _, row in body), strict=False))[:width] or [()] * width
        return cls(path, names, list(columns), [line for line, _ in body], delimiter)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        loose = {_key(name): name for name in reversed(self.names)}
        return loose | {name.casefold(): name for name in self.names}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(self.columns)

    def find(self, *names: str) -> str | None:
        """The header's spelling of the first of `names` that it has."""
        keys = (key for name in names for key in (_tidy(name).casefold(), _key(name)))
        return next((self._spellings[key] for key in keys if key in self._spellings), None)

    def filled_names(self) -> list[str]:
        """The names of the columns that hold anything."""
        pairs = zip(self.names, self.columns, strict=True)
        return [name for name, cells in pairs if any(map(str.strip, cells))]

    def _total_in(self, row: int) -> str | None:
        """The word "Total" or the like, if the row has no other text and it is new there."""
        texts = [cells for cells in self.columns if re.match(r"\W*[^\W\d]", cells[row])]
        if len(texts) != 1 or not _TOTAL.fullmatch(word := _tidy(texts[0][row])):
            return None
        return None if word.casefold() in {_tidy(c).casefold() for c in texts[0][:row]} else word

    def without_totals(self) -> Self:
        """Without a spreadsheet's last rows of sums or means, which a warning names."""
        count = len(self.lines)
        while count > max(1, len(self.lines) - _MOST_TOTALS) and (
            word := self._total_in(count - 1)
        ):
            count -= 1
            line = self.lines[count]
            logger.warning('%s, line %d: the row "%s" is left out.', self.path, line, word)
        columns = [cells[:count] for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[:count])

    def cell(self, name: str, row: int) -> str:
        return _tidy(self.columns[self.names.index(name)][row])

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise SpeechMCEError(f'{self.path} has no column "{name}". {nearest(name, self.names)}')
        return found

    def texts(self, name: str) -> list[str]:
        """Without the apostrophe with which our own output guards against formulas."""
        cells = map(_tidy, self.columns[self.names.index(self.require(name))])
        return [cell[1:] if _GUARDED.match(cell) else cell for cell in cells]

    def column(self, name: str) -> Floats:
        """NaN for a missing value, and infinity for what is not a number or could be two."""
        cells = self.columns[self.names.index(name)]
        return column_numbers(cells, self._decimal_marks, self.delimiter)

    def numbers(self, names: Sequence[str]) -> Floats:
        """(rows, names), with NaN for a missing value."""
        found = [self.require(name) for name in names]
        values = np.column_stack([self.column(name) for name in found])
        unsound, faults = np.abs(values) > LARGEST, []
        for column in np.flatnonzero(unsound.any(axis=0)):
            row, name = int(unsound[:, column].argmax()), found[column]
            cell = self.cell(name, row)[:40]
            cause = (
                f"could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. Save the table "
                "with one decimal mark throughout, and with no separator between thousands."
                if AMBIGUOUS.match(cell)
                else "is not a usable number. Write it like 1234.5, leave the cell empty, "
                "or leave the column out of training with --ignore."
            )
            place = f"{self.path}, line {self.lines[row]}"
            faults.append(SpeechMCEError(f'{place}: "{cell}" in column "{name}" {cause}'))
        raise_together(faults)
        return values
