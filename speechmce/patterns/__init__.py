"""Fixed-size patterns: tables of numbers, and classifiers trained on them.

The scikit-learn classifiers are in `speechmce.patterns.estimators`, which is slow to import.
"""

from speechmce.patterns.classifier import TableClassifier
from speechmce.patterns.files import evaluate_table, read_table, recognize_table, train_table
from speechmce.patterns.settings import PRESETS, PatternSettings
from speechmce.patterns.table import Table
from speechmce.patterns.training import fit_table

__all__ = [
    "PRESETS", "PatternSettings", "Table", "TableClassifier", "evaluate_table", "fit_table",
    "read_table", "recognize_table", "train_table",
]  # fmt: skip
