"""Choosing the count of epochs on held-out speakers, and then training on all the data."""

import operator
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

from speechmce.jobs import both, each
from speechmce.mce.protocols import Criterion, Examples
from speechmce.mce.schedules import Descent
from speechmce.mce.trainer import Curves, Perturbation, train, unperturbed
from speechmce.mce.updates import Model


class Run(NamedTuple, Generic[Model]):
    """A start, and what to train it on. A validation run's start has not seen `held_out`."""

    start: Model
    data: Examples
    held_out: Examples | None = None
    perturb: Perturbation = unperturbed


class Selection(NamedTuple, Generic[Model]):
    """The models of the final run and of the validation run, and the latter's curves."""

    model: Model
    validated: Model | None
    curves: Curves


def select_and_refit(
    final: Run[Model],
    validation: Run[Model] | Callable[[], Run[Model] | None] | None,
    criterion: Criterion,
    descent: Descent,
    *,
    least_gain: float | None = None,
    seed: int = 0,
    jobs: int | None = 1,
    processes: bool = False,
) -> Selection[Model]:
    """Train `final` for as many epochs as gave the `validation` run its least held-out cost.

    With `least_gain`, the start is kept unless that cost fell by this share and errors did not
    rise. With more than one of `jobs`, the two runs go side by side, to the same result:
    on threads, or in two `processes` for a model that runs much Python and can be pickled.
    The validation run is the shorter, so it may be a function that prepares it in its own time.
    """
    if validation is None:
        model, curves = train(*final[:2], criterion, descent, perturb=final.perturb, seed=seed)
        return Selection(model, None, curves)
    validated: list[tuple[Model, Curves]] = []

    def validate() -> None:
        if (run := validation() if callable(validation) else validation) is None:
            return
        start, data, held_out, perturb = run
        model, curves = train(
            start, data, criterion, descent, validation=held_out, perturb=perturb, seed=seed
        )
        errors, costs, best = curves.validation_errors, curves.validation_cost, curves.chosen
        if least_gain is not None and (
            errors[best] > errors[0] or costs[best] >= (1 - least_gain) * costs[0]
        ):
            model, curves.chosen = start, 0
        validated.append((model, curves))

    def refit() -> tuple[list[Model], Curves]:
        # Until the validation run ends, any epoch may turn out to be the one to keep.
        last, epochs = validated[0][1].chosen if validated else None, list[Model]()
        options: dict[str, Any] = {"stop_after": last, "on_epoch": epochs.append, "seed": seed}
        return epochs, train(*final[:2], criterion, descent, perturb=final.perturb, **options)[1]

    steps: list[Any] = [validate, refit]
    _, (epochs, curves) = (
        both(validate, refit, jobs) if processes else each(operator.call, steps, jobs, local=True)
    )
    if not validated:
        return Selection(epochs[-1], None, curves)
    return Selection(epochs[validated[0][1].chosen], *validated[0])
