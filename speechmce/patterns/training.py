"""Training on a table: a validation run on unseen speakers, and then all the rows."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from speechmce import __version__, mce
from speechmce.arrays import Bools, Floats, Ints
from speechmce.config import plain
from speechmce.errors import SpeechMCEError
from speechmce.mce.criterion import MCELoss
from speechmce.models.dmd_training import POOLINGS, RIDGES, DMDSettings
from speechmce.models.lvq import LVQSettings
from speechmce.models.protocols import Model
from speechmce.patterns.calibration import Calibration
from speechmce.patterns.classifier import TableClassifier
from speechmce.patterns.perturbation import Perturber
from speechmce.patterns.scaling import Scaling
from speechmce.patterns.settings import PatternSettings, preset
from speechmce.patterns.table import Table
from speechmce.training.selection import Run, select_and_refit
from speechmce.training.splits import hold_out

logger = logging.getLogger(__name__)

MOST_CLASSES = 1000
_LEAST_VALIDATION = 10
_LEAST_UPDATES = 16  # An epoch of a small table is cut into this many batches.
_LEAST_BATCH = 8
_LEAST_GAIN = 0.05  # A smaller fall in the cost of a few speakers may be chance.


class _Rows(NamedTuple):
    values: Floats
    targets: Ints

    def scaled(self, scaling: Scaling) -> mce.Examples:
        return mce.Examples(scaling(self.values), self.targets)


def _tested(run: Run[Model]) -> tuple[Floats, Ints]:
    """The start's scores and the targets, on the held-out rows if there are any."""
    data = run.held_out or run.data
    return run.start.scores(data.patterns), data.targets


def _stages(settings: PatternSettings, run: Run[Model]) -> list[tuple[mce.Criterion, mce.Descent]]:
    descent, deep = settings.descent, bool(settings.network.hidden)
    # Squared error never lets go of a pattern, and at the full step it kills hidden units.
    squared = mce.SquaredError(squashed=deep), descent.replace(step=descent.step / (1 + deep))
    unit = Calibration.nat(*_tested(run)) if settings.unit == "nat" else settings.unit
    smooth = settings.mce if unit == "median" else MCELoss(settings.mce, unit)
    stages: dict[str, list[tuple[mce.Criterion, mce.Descent]]] = {
        "mce": [(smooth, descent)],
        "cross-entropy": [(mce.CrossEntropy(), descent)],
        "perceptron": [(mce.Perceptron(), descent)],
        "squared": [squared],
        "polished": [squared, (mce.MCE(), settings.polish)],
    }
    return stages[settings.criterion]


def _run(
    data: mce.Examples, held_out: mce.Examples | None, settings: PatternSettings, seed: int
) -> Run[Model]:
    start = settings.shape.fit(data.patterns, data.targets, seed=seed)
    return Run(start, data, held_out, Perturber(settings.hardening, data, seed))


def _options(value: Any, choices: Sequence[Any]) -> Sequence[Any]:
    return choices if value == "auto" else [value]


def _starts(settings: PatternSettings) -> list[DMDSettings]:
    start = settings.dmd
    return [
        start.replace(pooling=pooling, ridge=ridge)
        for pooling in _options(start.pooling, POOLINGS[: 1 if start.shared else None])
        for ridge in _options(start.ridge, RIDGES)
    ]


def _tuned(settings: PatternSettings, training: _Rows, unseen: _Rows, seed: int) -> PatternSettings:
    """Settle each "auto" on what gives the unseen rows the highest likelihood."""
    scales, is_dmd = _options(settings.scaling.scale, ["each", "together"]), settings.kind == "dmd"
    # Class means stand in for a start that is random or slow to find.
    starts = _starts(settings) if is_dmd else [LVQSettings(templates=1)]
    if len(scales) == len(starts) == 1:
        return settings
    trials = []
    for scale in scales:
        trial = settings.replace(scaling=settings.scaling.replace(scale=scale))
        scaling = Scaling.fit(training.values, trial.scaling)
        data, validation = training.scaled(scaling), unseen.scaled(scaling)
        for start in starts:
            scores = start.fit(data.patterns, data.targets, seed=seed).scores(validation.patterns)
            cost = Calibration.least_cost(scores, validation.targets)
            trials.append((cost, trial.replace(dmd=start) if is_dmd else trial))
    return min(trials, key=lambda trial: trial[0])[1]


def _held_out(table: Table, targets: Ints, seed: int) -> Bools:
    """Whole speakers if there are enough of them, and otherwise single rows."""
    held = hold_out(table.speakers.tolist(), targets.tolist(), least=_LEAST_VALIDATION, seed=seed)
    if not held.any() and not table.augmented.any():
        return hold_out([None] * len(table), targets.tolist(), least=_LEAST_VALIDATION, seed=seed)
    return held


def _sound_start(settings: PatternSettings, counts: Ints, width: int) -> PatternSettings:
    start, dimensions = settings.dmd, min(width, settings.scaling.components or width)
    if settings.kind != "dmd" or start.ridge or counts.min() > dimensions:
        return settings
    logger.warning(
        "A class has %d rows, too few for a covariance in %d dimensions, so they are pooled.",
        counts.min(),
        dimensions,
    )
    return settings.replace(dmd=start.replace(pooling="auto", ridge="auto"))


def fit_table(
    table: Table, settings: PatternSettings | str = "dmd", *, seed: int = 0
) -> TableClassifier:
    """Train a classifier of fixed-size patterns.

    Args:
        table: The rows to train on.
        settings: The settings, or the name of one of the `PRESETS`.
        seed: For the validation speakers, the start and the order of the rows.

    Example:
        >>> table = Table.of([[0.0], [1], [8], [9]], ["low", "low", "high", "high"])
        >>> fit_table(table).classify([[7.0]])
        ['high']
    """
    settings = preset(settings) if isinstance(settings, str) else settings
    labels, targets, counts = np.unique(table.labels, return_inverse=True, return_counts=True)
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise SpeechMCEError(
            f"The labels name {len(labels)} class{'es' * (len(labels) > 1)}, and a classifier "
            f"takes 2 to {MOST_CLASSES}. Check which column holds the labels."
        )
    settings = _sound_start(settings, counts, table.values.shape[1])
    rows, validation = _Rows(table.values, targets), None
    held = _held_out(table, targets, seed) if settings.validate else np.zeros(len(table), bool)
    counted = held & ~table.augmented
    if counted.any():
        training, unseen = (_Rows(table.values[own], targets[own]) for own in (~held, counted))
        settings = _tuned(settings, training, unseen, seed)
        scaling = Scaling.fit(training.values, settings.scaling)
        validation = _run(training.scaled(scaling), unseen.scaled(scaling), settings, seed)
    scaling = Scaling.fit(rows.values, settings.scaling)
    final = _run(rows.scaled(scaling), None, settings, seed)
    for criterion, descent in _stages(settings, validation or final):
        if validation is None and settings.validate and settings.kind != "network":
            descent = descent.replace(epochs=0)  # Nothing could show that training beats the start.
        batch = min(descent.batch, max(_LEAST_BATCH, len(table) // _LEAST_UPDATES))
        model, validated, curves = select_and_refit(
            final,
            validation,
            criterion,
            descent.replace(batch=batch),
            # DMD's start won its place on the held-out rows, so their errors flatter it.
            least_gain=None if settings.kind == "dmd" else _LEAST_GAIN,
            seed=seed,
        )
        final = final._replace(start=model)
        validation = validation._replace(start=validated) if validation and validated else None
    calibration = Calibration.fit(*_tested(validation or final))
    history = {
        "speechmce": __version__,
        "rows": int((~table.augmented).sum()),
        "speakers": len(set(table.speakers.tolist()) - {""}),
        "validation_rows": int(counted.sum()),
        "settings": plain(settings),
        "curves": asdict(curves),
        "seed": seed,
    }
    names = list(map(str, labels.tolist()))
    return TableClassifier(table.columns.tolist(), scaling, model, names, calibration, history)
