"""Numbers in a column of a table, with a point or a comma as the decimal mark."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from speechmce.arrays import Floats

_MISSING = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none"})
_OTHER_MARK = {".": ",", ",": "."}


def _cell(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^ *+[-+−]?{pattern} *$", re.M)


# 2.292 and 2,292 are each a little over two in some countries, and over two thousand in others.
AMBIGUOUS = _cell(r"[1-9]\d{0,2}([.,])\d{3}")
_HUNDREDS = _cell(r"[1-9]\d\d")
# By decimal mark: the numbers that can only be decimals, and those with marks between thousands.
_DECIMAL = {m: _cell(rf"(?![1-9]\d?\d?[{m}]\d{{3}} *$)\d*+[{m}]\d++([eE][-+]?\d+)?") for m in ".,"}
_GROUPED = {
    mark: _cell(rf"[1-9]\d?\d?([{other}]\d{{3}})++([{mark}]\d+)?")
    for mark, other in _OTHER_MARK.items()
}


def decimal_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """The marks that some cell uses, beyond doubt, as its decimal mark."""
    texts = ("\n".join(cells) for cells in columns)
    return {m for text in texts for m in ".," if m in text and _DECIMAL[m].search(text)}


def _number(cell: str, mark: str | None, grouped: bool) -> float:
    text = cell.strip().replace("−", "-")
    if text.casefold() in _MISSING:
        return math.nan
    if mark and grouped and _GROUPED[mark].match(text):
        text = text.replace(_OTHER_MARK[mark], "")
    if any(other in text for other in "._," if other != mark):
        return math.inf
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.inf


def _convention(text: str, table_marks: set[str], delimiter: str) -> tuple[str | None, bool]:
    """A column's decimal mark, if it can be told, and whether it marks thousands."""
    for mark, other in _OTHER_MARK.items():
        found = _GROUPED[mark].finditer(text) if other in text else ()
        if any(not AMBIGUOUS.match(number[0]) for number in found):
            return mark, True
    for mark in ".,":
        if mark in text and _DECIMAL[mark].search(text):
            return mark, False
    if not (doubtful := AMBIGUOUS.search(text)):
        return ".", False
    # Semicolons part the cells where the comma is the decimal mark. 981 beside 1.090 is a hint
    # that the mark parts thousands.
    usual = {"," if delimiter == ";" else "."}
    trusted = table_marks or (usual if delimiter == "," or not _HUNDREDS.search(text) else set())
    return (doubtful[1] if trusted == {doubtful[1]} else None), False


def column_numbers(cells: Sequence[str], table_marks: set[str], delimiter: str) -> Floats:
    """NaN for a missing value, and infinity for what is not a number or could be two.

    table_marks: the `decimal_marks` of the whole table.
    """
    text = "\n".join(cells)
    mark, grouped = _convention(text, table_marks, delimiter)
    if mark == "." and "_" not in text:
        try:
            return np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            pass
    return np.array([_number(cell, mark, grouped) for cell in cells])
