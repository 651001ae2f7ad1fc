"""The data stages of the `tables` recipe."""

from pathlib import Path

import numpy as np

from speechmce.corpora import classics, isolet, tables
from speechmce.patterns import Table
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.stages.patterns import fold_flags, save_data

_FOLDS = 5
_MIXTURE_TRAINING, _MIXTURE_TEST = 1000, 10_000


def _save_pair(job: Job, training: Table, test: Table) -> None:
    parts = [(part.values, part.labels, part.speakers) for part in (training, test)]
    table = Table.of(*map(np.concatenate, zip(*parts, strict=True)))
    save_data(job.folder, table, np.arange(len(table))[None] >= len(training))


def draw_mixture(job: Job) -> None:
    _save_pair(job, classics.mixture(_MIXTURE_TRAINING, 0), classics.mixture(_MIXTURE_TEST, 1))


def list_iris(job: Job) -> None:
    """Flower i is in fold i mod 5."""
    table = classics.iris()
    save_data(job.folder, table, np.arange(len(table)) % _FOLDS == np.arange(_FOLDS)[:, None])


def list_isolet(job: Job, corpus: Path, letters: str = "") -> None:
    """With `letters`, only those."""
    parts = isolet.split(corpus)
    _save_pair(job, *(p[np.isin(p.labels, list(letters))] if letters else p for p in parts))


def list_deterding(job: Job, corpus: Path) -> None:
    _save_pair(job, *tables.deterding(corpus))


def list_peterson_barney(job: Job, corpus: Path) -> None:
    table = tables.peterson_barney(corpus)
    save_data(job.folder, table, fold_flags(table, _FOLDS))
