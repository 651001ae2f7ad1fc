"""The one trainer, which knows no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from speechmce.arrays import Arrays, Ints
from speechmce.errors import SpeechMCEError
from speechmce.jobs import stop_if_abandoned
from speechmce.mce.criterion import MCE
from speechmce.mce.protocols import Criterion, Discriminant, Examples, Loss
from speechmce.mce.schedules import Descent
from speechmce.mce.updates import Model, Updater

# From the current model and a batch to the batch that is trained on.
Perturbation: TypeAlias = Callable[[Any, Examples], Examples]

# Score weights below this share of a batch's largest are dropped, so models can skip their work.
_NEGLIGIBLE = 0.02
_PROBED_PATTERNS = 256
# An epoch that costs this many times the start has overshot, and is run again at half the step.
_OVERSHOOT = 1.1
_HALVINGS = 12


@dataclass
class Curves:
    """The paper's figure 2. Entry 0 is before training, and errors are shares of the set.

    From entry 1 on, a training pattern is counted as it is met, just before its update.
    `chosen` is the epoch whose model was kept.
    """

    cost: list[float] = field(default_factory=list)
    training_errors: list[float] = field(default_factory=list)
    validation_cost: list[float] = field(default_factory=list)
    validation_errors: list[float] = field(default_factory=list)
    chosen: int = 0


def _downhill(model: Discriminant, batch: Examples, loss: Loss) -> tuple[Arrays, np.ndarray, float]:
    """-U ∇ Σℓ for a batch, with its scores and Σℓ."""
    scores, gradient = model.differentiate(batch.patterns)
    losses, weights = loss(scores, batch.targets)
    sizes = np.abs(weights)
    slopes = gradient(np.where(sizes < _NEGLIGIBLE * sizes.max(), 0, -weights))
    rates = model.learning_matrix()
    return {name: rates[name] * slopes[name] for name in slopes}, scores, float(losses.sum())


def _batches(count: int, descent: Descent, random: np.random.Generator) -> list[Ints]:
    return np.array_split(random.permutation(count), -(-count // (descent.batch or count)))


def unit_step(model: Discriminant, batches: list[Examples], loss: Loss) -> float:
    """The ε at which an update moves the measures of its own batch by one unit (RMS)."""
    speeds = []
    for batch in batches:
        direction, scores, _ = _downhill(model, batch, loss)
        largest = max(np.abs(values).max(initial=0) for values in direction.values())
        if largest == 0:
            continue
        before, trial = loss.measure(scores, batch.targets), 1e-3 / largest
        # A first trial finds the scale. The second is clear of both rounding and curvature.
        for _ in range(2):
            after = Updater()(model, direction, trial).scores(batch.patterns)
            speed = np.sqrt(np.mean((loss.measure(after, batch.targets) - before) ** 2)) / trial
            trial = 0.02 / speed if speed > 0 else 1e3 * trial
        speeds.append(speed)
    return 1 / float(np.sqrt(np.mean(np.square(speeds)))) if any(speeds) else 0.0


def _unperturbed(model: Discriminant, batch: Examples) -> Examples:
    return batch


def run_epoch(
    model: Model,
    data: Examples,
    batches: Sequence[Ints],
    loss: Loss,
    steps: list[float],
    update: Updater | None = None,
    perturb: Perturbation = _unperturbed,
) -> tuple[Model, float, float]:
    """One update for each batch. Returns the model, the mean loss and the share of errors."""
    cost, errors, update = 0.0, 0, update or Updater()
    for indices, step in zip(batches, steps, strict=True):
        stop_if_abandoned()
        batch = perturb(model, data[indices])
        direction, scores, batch_cost = _downhill(model, batch, loss)
        model = update(model, direction, step)
        cost += batch_cost
        errors += loss.errors(scores, batch.targets)
    return model, cost / len(data), errors / len(data)


def _cost_and_errors(scores: np.ndarray, targets: Ints, loss: Loss) -> tuple[float, float]:
    return float(loss(scores, targets)[0].mean()), loss.errors(scores, targets) / len(targets)


def _check(scores: np.ndarray, data: Examples) -> None:
    if len(scores) != len(data) or scores.shape[1] < 2:
        raise SpeechMCEError(
            f"There are {len(scores)} patterns, {len(data)} targets and {scores.shape[1]} classes. "
            "Give each pattern one target, and the model at least two classes."
        )
    if data.targets.min() < 0 or data.targets.max() >= scores.shape[1]:
        raise SpeechMCEError(f"Targets must be class numbers from 0 to {scores.shape[1] - 1}.")


def train(
    model: Model,
    data: Examples,
    criterion: Criterion | None = None,
    descent: Descent | None = None,
    *,
    validation: Examples | None = None,
    stop_after: int | None = None,
    perturb: Perturbation = _unperturbed,
    on_epoch: Callable[[Model], object] | None = None,
    seed: int = 0,
) -> tuple[Model, Curves]:
    """Descend on `criterion` (default: `MCE()`), and return a new model with its curves.

    With `validation`, which should hold speakers that `model` has never seen, the epoch of least
    validation cost is kept. `stop_after` cuts the schedule short at an epoch chosen elsewhere.
    `perturb` changes each batch before its update, as by adding noise. `on_epoch` is given the
    start, and then the model after each epoch.
    """
    descent = descent or Descent()
    scores = model.scores(data.patterns)
    _check(scores, data)
    loss = (criterion or MCE()).scaled_to(scores, data.targets)
    random = np.random.default_rng(seed)
    probes = _batches(len(data), descent, random)
    updates, probes = len(probes), probes[: max(1, _PROBED_PATTERNS // len(probes[0]))]
    first_step = descent.step
    if descent.epochs and not descent.adaptive:
        first_step *= unit_step(model, [data[indices] for indices in probes], loss)
    stiffness = descent.pull / (updates * first_step) if first_step else 0.0
    update = Updater(descent.adaptive, stiffness, model.parameters())

    curves, kept = Curves(), model
    if perturb is not _unperturbed:
        scores = model.scores(perturb(model, data).patterns)
    cost, errors = _cost_and_errors(scores, data.targets, loss)
    for epoch in range(
        1 + min(descent.epochs, descent.epochs if stop_after is None else stop_after)
    ):
        if epoch > 0:
            batches = _batches(len(data), descent, random)
            times = epoch - 1 + np.arange(len(batches)) / len(batches)
            for _ in range(_HALVINGS):
                steps = [first_step * descent.decay(time) for time in times]
                trial, trial_cost, trial_errors = run_epoch(
                    model, data, batches, loss, steps, update, perturb
                )
                if trial_cost <= _OVERSHOOT * curves.cost[0]:
                    model, cost, errors = trial, trial_cost, trial_errors
                    break
                first_step /= 2
                update.forget()
        if on_epoch is not None:
            on_epoch(model)
        curves.cost.append(cost)
        curves.training_errors.append(errors)
        if validation is not None:
            scores = model.scores(validation.patterns)
            _check(scores, validation)
            unseen_cost, unseen_errors = _cost_and_errors(scores, validation.targets, loss)
            curves.validation_cost.append(unseen_cost)
            curves.validation_errors.append(unseen_errors)
        if validation is None or unseen_cost <= min(curves.validation_cost):
            kept, curves.chosen = model, epoch
        elif epoch - curves.chosen >= descent.patience:
            break
    return kept, curves
