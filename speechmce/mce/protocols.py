"""What the trainer asks of a model and of a criterion."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.sequences import Sequences

# From weights w[n, k] to the gradient of Σ w[n, k] score[n, k], by parameter name.
Gradient: TypeAlias = Callable[[Floats], Arrays]


class Examples:
    """Patterns, and their classes numbered from 0.

    `patterns` is a list of (frames, dimensions) arrays, or anything that an index array can pick
    from, such as `Sequences` or a matrix.
    """

    def __init__(self, patterns: Any, targets: Ints | Sequence[int]) -> None:
        self.patterns: Any = Sequences.of(patterns) if isinstance(patterns, list) else patterns
        self.targets: Ints = np.asarray(targets)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Examples":
        return Examples(self.patterns[chosen], self.targets[chosen])


class Discriminant(Protocol):
    """An immutable classifier. Higher scores are better, so distances are negated."""

    def scores(self, patterns: Any) -> Floats:
        """The discriminants g, as (patterns, classes)."""

    def differentiate(self, patterns: Any) -> tuple[Floats, Gradient]:
        """The scores, and a function that gives their weighted gradient."""

    def parameters(self) -> Arrays:
        """The trainable arrays, in a form in which any value is valid."""

    def with_parameters(self, parameters: Arrays) -> Self:
        """A copy with these parameters, floored or normalised as the model needs."""

    def learning_matrix(self) -> dict[str, Floats | float]:
        """The diagonal of U in eq. 26, by parameter name."""


class Loss(Protocol):
    """A criterion in the units of one model's scores."""

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        """Each pattern's loss, and its derivatives by the scores."""

    def errors(self, scores: Floats, targets: Ints) -> int:
        """The true count of errors."""

    def measure(self, scores: Floats, targets: Ints) -> Floats:
        """Each pattern's distance past the decision boundary, in units of a typical distance."""


class Criterion(Protocol):
    def scaled_to(self, scores: Floats, targets: Ints) -> Loss:
        """The loss, fitted to the scores that the model gives before training."""
