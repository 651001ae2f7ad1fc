"""Training on, recognising and evaluating CSV tables."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.config import overridden
from speechmce.errors import SpeechMCEError
from speechmce.io.csv_table import CSVTable
from speechmce.io.marks.spans import label_key
from speechmce.io.outputs.hypotheses import csv_line
from speechmce.io.paths import PathLike
from speechmce.patterns.classifier import TableClassifier
from speechmce.patterns.settings import preset
from speechmce.patterns.table import Table
from speechmce.patterns.training import fit_table
from speechmce.scoring.classification import Evaluation
from speechmce.text.words import WordIndex

logger = logging.getLogger(__name__)

_LABEL_NAMES = "label", "class", "target"
_SPEAKER_NAMES = "speaker", "speaker id", "talker"
_ROW_NUMBER_NAMES = "id", "index", "row", "unnamed: 0"


class RowHypothesis(NamedTuple):
    """The label for a line of a file. `score` is its calibrated probability."""

    file: Path
    line: int
    label: str
    score: float


def _labels(sheet: CSVTable, name: str) -> list[str]:
    labels = sheet.texts(name)
    if "" in labels:
        raise SpeechMCEError(
            f'{sheet.path}, line {sheet.lines[labels.index("")]}: column "{name}" is empty. '
            "Give the row a label or remove it."
        )
    return labels


def _respelled(path: Path, labels: list[str]) -> list[str]:
    """Case can be meant, as in the vowels of "hid" and "hId". In a single row it is a slip."""
    commonest: dict[str, tuple[str, int]] = {}
    slips: dict[str, str] = {}
    for label, count in Counter(labels).most_common():
        other, most = commonest.setdefault(label_key(label), (label, count))
        if other != label and count == 1 < most:
            slips[label] = other
            logger.warning('%s: the one row of "%s" is taken for "%s".', path, label, other)
        elif other != label and label[1:]:
            logger.warning('%s: "%s" and "%s" are taken as two labels.', path, other, label)
    return [slips.get(label, label) for label in labels]


def _label_column(sheet: CSVTable, label: str | None) -> str:
    if name := sheet.require(label) if label else sheet.find(*_LABEL_NAMES):
        return name
    raise SpeechMCEError(
        f'{sheet.path} has no column "label" in its first row. Name the column of labels with '
        f"--label, from: {', '.join(sheet.names[:30])}."
    )


def read_table(
    path: PathLike,
    *,
    label: str | None = None,
    speaker: str | None = None,
    ignore: Sequence[str] = (),
) -> Table:
    """Read a CSV table, whose features are all the columns but those below and row numbers.

    Args:
        path: The file, with a header that names the columns.
        label: The column of labels. By default, the one called label, class or target.
        speaker: The column of speakers. By default, any that is called speaker or talker.
        ignore: Columns that are not features.

    Example:
        >>> table = read_table("table.csv")
        >>> table.values.shape == (len(table.labels), len(table.columns))
        True
    """
    sheet = CSVTable.read(Path(path)).without_totals()
    label = _label_column(sheet, label)
    speaker = sheet.require(speaker) if speaker else sheet.find(*_SPEAKER_NAMES)
    # In a table sorted by label, a row's number would give its label away.
    numbering = {"", *map(sheet.find, _ROW_NUMBER_NAMES)}
    left_out = {label, speaker, *map(sheet.require, ignore), *numbering}
    columns = [name for name in sheet.names if name not in left_out]
    if not columns:
        raise SpeechMCEError(f"{path} has no features. Add columns of numbers beside the labels.")
    unasked = numbering - {label, speaker, *map(sheet.require, ignore)}
    if names := [name or "one with no name" for name in sheet.filled_names() if name in unasked]:
        logger.warning("%s: these columns are not features: %s.", path, ", ".join(names))
    labels = _respelled(sheet.path, _labels(sheet, label))
    speakers = sheet.texts(speaker) if speaker and speaker != label else None
    return Table.of(sheet.numbers(columns), labels, speakers, columns=columns)


def train_table(
    path: PathLike,
    *,
    model: str | None = None,
    label: str | None = None,
    speaker: str | None = None,
    ignore: Sequence[str] = (),
    settings: Iterable[str] = (),
    seed: int = 0,
) -> TableClassifier:
    """Train a classifier on a CSV table, as `speechmce train` does.

    Args:
        path: The file, as `read_table` takes it.
        model: The name of a preset, by default "dmd".
        label: The column of labels. By default, the one called label, class or target.
        speaker: The column of speakers. By default, any that is called speaker or talker.
        ignore: Columns that are not features.
        settings: Changes to the preset's `PatternSettings`, such as "lvq.templates=16".
        seed: For the validation speakers, the start and the order of the rows.

    Example:
        >>> train_table("table.csv", model="lvq", settings=["lvq.templates=2"]).save("lvq.model")
    """
    chosen = overridden(preset(model or "dmd"), settings)
    table = read_table(path, label=label, speaker=speaker, ignore=ignore)
    logger.info("Training on %d rows of %d features.", *table.values.shape)
    if missing := np.isnan(table.values).sum():
        logger.info("Each missing value takes its column's mean. There are %d.", missing)
    try:
        classifier = fit_table(table, chosen, seed=seed)
    except SpeechMCEError as error:
        raise SpeechMCEError(f"{path}: {error}") from None
    history = classifier.history
    if errors := history["curves"]["validation_errors"]:
        epoch = history["curves"]["chosen"]
        logger.info(
            "On %d held-out rows: %.1f%% errors at the start, %.1f%% after %d epochs.",
            history["validation_rows"], 100 * errors[0], 100 * errors[epoch], epoch,
        )  # fmt: skip
    return replace(classifier, history=history | {"label_column": label})


def evaluate_table(
    classifier: TableClassifier, path: PathLike, *, label: str | None = None
) -> Evaluation:
    """Count the errors on a CSV table.

    Args:
        classifier: A trained classifier.
        path: The file. Its columns are matched by name, and others are passed over.
        label: The column of labels. By default, it is found as it was in training.

    Example:
        >>> evaluate_table(train_table("table.csv"), "table.csv").error_percent < 50
        True
    """
    sheet = CSVTable.read(Path(path)).without_totals()
    labels = _labels(sheet, _label_column(sheet, label or classifier.history.get("label_column")))
    index = WordIndex(classifier.labels)
    labels = [index.find(label) or label for label in labels]
    table = Table.of(sheet.numbers(classifier.columns), labels)
    try:
        return classifier.evaluate(table)
    except SpeechMCEError as error:
        raise SpeechMCEError(f"{path}: {error}") from None


def recognize_table(classifier: TableClassifier, path: PathLike) -> list[RowHypothesis]:
    """Classify each row of a CSV table.

    Args:
        classifier: A trained classifier.
        path: The file. Its columns are matched by name, and it needs no labels.

    Example:
        >>> recognize_table(train_table("table.csv"), "table.csv")[0]
        RowHypothesis(file=..., line=2, label=..., score=...)
    """
    sheet = CSVTable.read(Path(path)).without_totals()
    shares = classifier.probabilities(sheet.numbers(classifier.columns))
    best = zip(
        sheet.lines, shares.argmax(axis=1).tolist(), shares.max(axis=1).tolist(), strict=True
    )
    return [RowHypothesis(sheet.path, line, classifier.labels[k], p) for line, k, p in best]


def formatted_rows(hypotheses: Iterable[RowHypothesis], form: str) -> Iterator[str]:
    """Lines of "text", "jsonl" or "csv"."""
    if form not in ("text", "jsonl", "csv"):
        raise SpeechMCEError(f"A table has no times to write as {form}. Use text, jsonl or csv.")
    if form == "csv":
        yield csv_line(*RowHypothesis._fields)
    for file, line, label, score in hypotheses:
        cells = str(file), line, label, round(score, 4)
        if form == "jsonl":
            fields = dict(zip(RowHypothesis._fields, cells, strict=True))
            yield json.dumps(fields, ensure_ascii=False) + "\n"
        elif form == "csv":
            yield csv_line(*cells)
        else:
            yield f"{file}:{line}\t{' '.join(label.split())}\t{score:.3f}\n"
