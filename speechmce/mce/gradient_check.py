"""Checking a model's and a loss's derivatives against finite differences."""

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.mce.criterion import MCE
from speechmce.mce.protocols import Criterion, Discriminant, Examples

# Large steps cross the kinks of a best path, and small ones drown in float32's rounding.
_STEPS = 1e-2, 1e-3, 1e-4, 1e-6


def check_gradient(
    model: Discriminant,
    data: Examples,
    criterion: Criterion | None = None,
    *,
    tolerance: float = 0.02,
    seed: int = 0,
) -> dict[str, float]:
    """Raise `SpeechMCEError` unless the gradient of the loss matches finite differences.

    Args:
        model: Its `differentiate` is checked, along one random direction in each parameter.
        data: A few dozen patterns are enough.
        criterion: Its derivatives are checked too. The default is `MCE()`.
        tolerance: The greatest relative error to allow.
        seed: For the directions.

    Returns:
        The relative error for each of the model's parameters, by name.

    Example:
        >>> from speechmce.models import fit_lvq
        >>> patterns, targets = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
        >>> list(check_gradient(fit_lvq(patterns, targets), Examples(patterns, targets)))
        ['templates']
    """
    random, values = np.random.default_rng(seed), model.parameters()
    scores, gradient = model.differentiate(data.patterns)
    loss = (criterion or MCE()).scaled_to(scores, data.targets)
    slopes, errors = gradient(loss(scores, data.targets)[1]), {}

    def cost(name: str, change: Floats) -> float:
        moved = model.with_parameters(values | {name: values[name] + change})
        return float(loss(moved.scores(data.patterns), data.targets)[0].sum(dtype=float))

    for name, value in values.items():
        if name not in slopes or np.shape(slopes[name]) != np.shape(value):
            raise SpeechMCEError(f'The gradient needs "{name}", of shape {np.shape(value)}.')
        direction = np.sign(slopes[name]) + 0.5 * random.normal(size=np.shape(value))
        claimed = float(np.sum(slopes[name] * direction))
        measured = min(
            ((cost(name, h * direction) - cost(name, -h * direction)) / (2 * h) for h in _STEPS),
            key=lambda slope: abs(slope - claimed) if slope else np.inf,
        )
        errors[name] = abs(measured - claimed) / max(abs(measured), abs(claimed), 1e-9)
        if not errors[name] <= tolerance:
            raise SpeechMCEError(
                f'Along "{name}", the gradient gives a slope of {claimed:.4g}, and finite '
                f"differences give {measured:.4g}. Mend `differentiate` or the loss's derivatives."
            )
    return errors
