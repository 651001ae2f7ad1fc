"""Choosing the count of epochs on held-out speakers, and then training on all the data."""

import operator
from typing import Generic, NamedTuple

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
    validation: Run[Model] | None,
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
    """
    if validation is None:
        model, curves = train(*final[:2], criterion, descent, perturb=final.perturb, seed=seed)
        return Selection(model, None, curves)
    validated: list[tuple[Model, Curves]] = []
    epochs: list[Model] = []

    def validate() -> None:
        start, data, held_out, perturb = validation
        model, curves = train(
            start, data, criterion, descent, validation=held_out, perturb=perturb, seed=seed
        )
        errors, costs, best = curves.validation_errors, curves.validation_cost, curves.chosen
        if least_gain is not None and (
            errors[best] > errors[0] or costs[best] >= (1 - least_gain) * costs[0]
        ):
            model, curves.chosen = start, 0
        validated.append((model, curves))

    def refit() -> list[Model]:
        # Until the validation run ends, any epoch may turn out to be the one to keep.
        last = validated[0][1].chosen if validated else None
        options = {"stop_after": last, "perturb": final.perturb, "on_epoch": epochs.append}
        train(*final[:2], criterion, descent, seed=seed, **options)  # type: ignore[arg-type]
        return epochs

    if processes:
        _, epochs = both(validate, refit, jobs)
    else:
        list(each(operator.call, [validate, refit], jobs, local=True))
    return Selection(epochs[validated[0][1].chosen], *validated[0])
