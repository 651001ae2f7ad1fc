"""Training on a table: a rehearsal that is judged on unseen speakers, and then all the rows."""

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
from speechmce.models import kinds
from speechmce.models.dmd_training import POOLINGS, RIDGES, DMDSettings
from speechmce.models.lvq import LVQSettings
from speechmce.patterns.calibration import Calibration
from speechmce.patterns.classifier import TableClassifier
from speechmce.patterns.perturbation import Perturber
from speechmce.patterns.scaling import Scaling
from speechmce.patterns.settings import PatternSettings, preset
from speechmce.patterns.table import Table
from speechmce.words.splits import hold_out_speakers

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


def _stages(settings: PatternSettings) -> list[tuple[mce.Criterion, mce.Descent]]:
    descent, deep = settings.descent, bool(settings.network.hidden)
    # Squared error never lets go of a pattern, and at the full step it kills hidden units.
    squared = mce.SquaredError(squashed=deep), descent.replace(step=descent.step / (1 + deep))
    stages: dict[str, list[tuple[mce.Criterion, mce.Descent]]] = {
        "mce": [
            (MCELoss(settings.mce, 1) if settings.kind == "network" else settings.mce, descent)
        ],
        "cross-entropy": [(mce.CrossEntropy(), descent)],
        "perceptron": [(mce.Perceptron(), descent)],
        "squared": [squared],
        "polished": [squared, (mce.MCE(), settings.polish)],
    }
    return stages[settings.criterion]


def _beats_start(curves: mce.Curves) -> bool:
    errors, costs, epoch = curves.validation_errors, curves.validation_cost, curves.chosen
    return errors[epoch] <= errors[0] and costs[epoch] < (1 - _LEAST_GAIN) * costs[0]


def _descend(
    data: mce.Examples,
    settings: PatternSettings,
    seed: int,
    validation: mce.Examples | None = None,
    epochs: Sequence[int] | None = None,
) -> tuple[kinds.Model, list[mce.Curves]]:
    """The conventional start, and then each stage of the criterion."""
    model, history = kinds.fit(data.patterns, data.targets, settings.shape, seed), []
    perturb = Perturber(settings.hardening, data, seed)
    for number, (criterion, descent) in enumerate(_stages(settings)):
        batch = min(descent.batch, max(_LEAST_BATCH, len(data) // _LEAST_UPDATES))
        start, stop_after = model, epochs[number] if epochs else None
        model, curves = mce.train(
            start,
            data,
            criterion,
            descent.replace(batch=batch),
            validation=validation,
            stop_after=stop_after,
            perturb=perturb,
            seed=seed,
        )
        if validation is not None and not _beats_start(curves):
            model, curves.chosen = start, 0
        history.append(curves)
    return model, history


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
            scores = kinds.fit(data.patterns, data.targets, start, seed).scores(validation.patterns)
            cost = Calibration.least_cost(scores, validation.targets)
            trials.append((cost, trial.replace(dmd=start) if is_dmd else trial))
    return min(trials, key=lambda trial: trial[0])[1]


def _held_out(table: Table, targets: Ints, seed: int) -> Bools:
    """Whole speakers if there are enough of them, and otherwise single rows."""
    everyone, labels = np.ones(len(table), bool), targets.tolist()
    held = hold_out_speakers(labels, table.speakers.tolist(), everyone, seed, _LEAST_VALIDATION)
    if not held.any() and not table.augmented.any():
        return hold_out_speakers(labels, [None] * len(table), everyone, seed, _LEAST_VALIDATION)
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
    """Train a classifier with these settings, or with the preset of this name."""
    settings = preset(settings) if isinstance(settings, str) else settings
    labels, targets, counts = np.unique(table.labels, return_inverse=True, return_counts=True)
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise SpeechMCEError(
            f"The labels name {len(labels)} class{'es' * (len(labels) > 1)}, and a classifier "
            f"takes 2 to {MOST_CLASSES}. Check which column holds the labels."
        )
    settings = _sound_start(settings, counts, table.values.shape[1])
    rows, epochs, calibration = _Rows(table.values, targets), None, None
    held = _held_out(table, targets, seed) if settings.validate else np.zeros(len(table), bool)
    counted = held & ~table.augmented
    if counted.any():
        training, unseen = (_Rows(table.values[own], targets[own]) for own in (~held, counted))
        settings = _tuned(settings, training, unseen, seed)
        scaling = Scaling.fit(training.values, settings.scaling)
        validation = unseen.scaled(scaling)
        pilot, rehearsal = _descend(training.scaled(scaling), settings, seed, validation)
        epochs = [curves.chosen for curves in rehearsal]
        calibration = Calibration.fit(pilot.scores(validation.patterns), validation.targets)
    elif settings.validate and settings.kind != "network":
        epochs = [0]  # Nothing could show that training beats the start.

    scaling = Scaling.fit(rows.values, settings.scaling)
    data = rows.scaled(scaling)
    model, record = _descend(data, settings, seed, epochs=epochs)
    history = {
        "speechmce": __version__,
        "rows": int((~table.augmented).sum()),
        "speakers": len(set(table.speakers.tolist()) - {""}),
        "validation_rows": int(counted.sum()),
        "settings": plain(settings),
        "curves": asdict((rehearsal if counted.any() else record)[-1]),
        "seed": seed,
    }
    calibration = calibration or Calibration.fit(model.scores(data.patterns), targets)
    names = list(map(str, labels.tolist()))
    return TableClassifier(table.columns.tolist(), scaling, model, names, calibration, history)
