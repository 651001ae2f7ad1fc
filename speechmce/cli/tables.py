"""The commands' side for CSV tables of fixed-size patterns."""

from pathlib import Path
from typing import TYPE_CHECKING

from speechmce.errors import SpeechMCEError

if TYPE_CHECKING:
    from speechmce.patterns.files import TableClassifier


def is_table(path: Path) -> bool:
    """Whether `path` is a CSV of patterns, and not a manifest or audio."""
    from speechmce.io.csv_table import CSVTable
    from speechmce.io.datasets import is_sheet
    from speechmce.io.datasets.manifest import lists_recordings

    return is_sheet(path) and not lists_recordings(CSVTable.read(path))


def load_classifier(model: Path, tables: list[Path]) -> "TableClassifier":
    from speechmce.io.datasets import is_sheet
    from speechmce.patterns.files import TableClassifier

    classifier = TableClassifier.load(model)
    if other := next((path for path in tables if not is_sheet(path)), None):
        raise SpeechMCEError(f"{model} classifies a table's rows. Give it a CSV file, not {other}.")
    return classifier
