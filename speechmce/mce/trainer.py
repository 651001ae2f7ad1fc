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

_PROBED_PATTERNS = 256
_CLEAR_CHANGE = 1e-4  # Of a batch's loss.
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


def _downhill(
    model: Discriminant, batch: Examples, loss: Loss, prune: float
) -> tuple[Arrays, np.ndarray, float]:
    """-U ∇ Σℓ for a batch, with its scores and Σℓ."""
    scores, gradient = model.differentiate(batch.patterns)
    losses, weights = loss(scores, batch.targets)
    if prune:
        weights = np.where(np.abs(weights) < prune * np.abs(weights).max(), 0, weights)
    slopes, rates = gradient(-weights), model.learning_matrix()
    return {name: rates[name] * slopes[name] for name in slopes}, scores, float(losses.sum())


def _batches(count: int, descent: Descent, random: np.random.Generator) -> list[Ints]:
    return np.array_split(random.permutation(count), -(-count // (descent.batch or count)))


def unit_step(model: Discriminant, batches: list[Examples], loss: Loss, prune: float = 0) -> float:
    """The ε at which an update moves the measures of its own batch by one unit (RMS).

    It raises if the gradient points uphill in every batch.
    """
    speeds, uphill = [], []
    for batch in batches:
        direction, scores, cost = _downhill(model, batch, loss, prune)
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
        # A rise on one side alone may be curvature or rounding.
        margin = _CLEAR_CHANGE * abs(cost) + 1e-6
        if rose := loss(after, batch.targets)[0].sum() > cost + margin:
            behind = Updater()(model, direction, -trial).scores(batch.patterns)
        uphill.append(rose and loss(behind, batch.targets)[0].sum() < cost - margin)
    if uphill and all(uphill):
        raise SpeechMCEError(
            "A step against the gradient raises the loss, so the model's or the loss's "
            "derivatives have the wrong sign. `speechmce.check_gradient` will say where."
        )
    return 1 / float(np.sqrt(np.mean(np.square(speeds)))) if any(speeds) else 0.0


def unperturbed(model: Discriminant, batch: Examples) -> Examples:
    return batch


def run_epoch(
    model: Model,
    data: Examples,
    batches: Sequence[Ints],
    loss: Loss,
    steps: list[float],
    *,
    prune: float = 0.0,
    update: Updater | None = None,
    perturb: Perturbation = unperturbed,
) -> tuple[Model, float, float]:
    """One update for each batch. Returns the model, the mean loss and the share of errors."""
    cost, errors, update = 0.0, 0, update or Updater()
    for indices, step in zip(batches, steps, strict=True):
        stop_if_abandoned()
        batch = perturb(model, data[indices])
        direction, scores, batch_cost = _downhill(model, batch, loss, prune)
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
    perturb: Perturbation = unperturbed,
    on_epoch: Callable[[Model], object] | None = None,
    seed: int = 0,
) -> tuple[Model, Curves]:
    """Descend on a criterion, and return a new model with its learning curves.

    Args:
        model: The start, which is not changed.
        data: The training patterns and their classes.
        criterion: The default is `MCE()`.
        descent: The epochs, batches and steps.
        validation: Patterns of speakers that `model` has never seen. With these, the epoch of
            least validation cost is kept.
        stop_after: Cuts the schedule short at an epoch that was chosen elsewhere.
        perturb: Changes each batch before its update, as by adding noise.
        on_epoch: Is given the start, and then the model after each epoch.
        seed: For the order of the patterns.

    Example:
        >>> from speechmce.models import fit_lvq
        >>> patterns, targets = np.random.default_rng(0).normal(size=(99, 2)), np.arange(99) % 3
        >>> model, curves = train(fit_lvq(patterns, targets), Examples(patterns, targets))
        >>> curves.cost[-1] < curves.cost[0]
        True
    """
    descent = descent or Descent()
    scores = model.scores(data.patterns)
    _check(scores, data)
    loss = (criterion or MCE()).scaled_to(scores, data.targets)
    random = np.random.default_rng(seed)
    probes = _batches(len(data), descent, random)
    updates, probes = len(probes), probes[: max(1, _PROBED_PATTERNS // len(probes[0]))]
    first_step = descent.step
    if descent.epochs:
        unit = unit_step(model, [data[indices] for indices in probes], loss, descent.prune)
        first_step *= 1 if descent.adaptive else unit
    stiffness = descent.pull / (updates * first_step) if first_step else 0.0
    update = Updater(descent.adaptive, stiffness, model.parameters(), descent.momentum)

    curves, kept = Curves(), model
    if perturb is not unperturbed:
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
                    model,
                    data,
                    batches,
                    loss,
                    steps,
                    prune=descent.prune,
                    update=update,
                    perturb=perturb,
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
