"""CSV as spreadsheets save it: a header, then a row for each pattern, clip or time mark."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.text import read_text

LARGEST = 1e30  # Its square can still be summed.
_DELIMITERS = ",;\t|"
_MISSING = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"})
_SNIFFED_LINES = 30
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}(,\d{3})+\s*")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _key(name: str) -> str:
    return " ".join(_tidy(name).casefold().replace("_", " ").split())


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if any(map(str.strip, row)))
    except csv.Error as error:
        raise SpeechMCEError(
            f"{path}, line {reader.line_num}: {error}. Check its quotes, and save it as CSV."
        ) from None


def _delimiter(text: str, path: Path) -> str:
    """The one that splits the most of the first lines into equally many cells."""
    start = "\n".join(text.lstrip().split("\n", _SNIFFED_LINES)[:_SNIFFED_LINES])

    def evidence(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in _rows(start, delimiter, path) if len(row) > 1)
        return max(((lines, width) for width, lines in widths.items()), default=(0, 0))

    return max(_DELIMITERS, key=evidence)


def _number(cell: str, decimal_comma: bool) -> float:
    """NaN for a missing value, and infinity for what is not a number."""
    text = cell.strip().replace("−", "-")
    if text.casefold() in _MISSING:
        return math.nan
    try:
        return float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        return math.inf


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
        for key, count in Counter(map(_key, filter(None, names))).items():
            if count > 1:
                raise SpeechMCEError(f'{path} has {count} columns "{key}". Rename all but one.')
        columns = list(zip(*(row for _, row in body), strict=False))[:width] or [()] * width
        return cls(path, names, list(columns), [line for line, _ in body], delimiter)

    def find(self, *names: str) -> str | None:
        """The header's spelling of the first of `names` that it has."""
        spellings = {_key(name): name for name in self.names}
        return next((spellings[_key(name)] for name in names if _key(name) in spellings), None)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise SpeechMCEError(f'{self.path} has no column "{name}". {nearest(name, self.names)}')
        return found

    def texts(self, name: str) -> list[str]:
        """Without the apostrophe with which our own output guards against formulas."""
        cells = map(_tidy, self.columns[self.names.index(self.require(name))])
        return [cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell for cell in cells]

    def column(self, name: str) -> Floats:
        """NaN for a missing value, and infinity for what is not a number."""
        cells = self.columns[self.names.index(name)]
        try:
            return np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            pass
        # Where commas part the cells, or points are the decimal mark, 1,234 is ambiguous.
        decimal_comma = not any("." in cell for cell in cells) and (
            self.delimiter != ","
            or not all(map(_THOUSANDS.fullmatch, (c for c in cells if "," in c)))
        )
        return np.array([_number(cell, decimal_comma) for cell in cells])

    def numbers(self, names: Sequence[str]) -> Floats:
        """(rows, names), with NaN for a missing value."""
        spellings = {_key(name): name for name in self.names}
        found = [spellings.get(_key(name)) or self.require(name) for name in names]
        values = np.column_stack([self.column(name) for name in found])
        unsound, faults = np.abs(values) > LARGEST, []
        for column in np.flatnonzero(unsound.any(axis=0)):
            row, name = int(unsound[:, column].argmax()), found[column]
            cell = self.texts(name)[row][:40]
            faults.append(
                SpeechMCEError(
                    f'{self.path}, line {self.lines[row]}: "{cell}" in column '
                    f'"{name}" is not a usable number. Write it like 1234.5, leave the cell empty, '
                    "or leave the column out of training with --ignore."
                )
            )
        raise_together(faults)
        return values
