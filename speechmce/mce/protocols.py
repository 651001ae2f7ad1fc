"""What the trainer asks of a model and of a criterion."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.mce.measures import count_errors, misclassification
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
    """An immutable classifier. Higher scores are better, so distances are negated.

    A dataclass that inherits from this need only define `differentiate`. Each of its fields that
    is an array of floats is then a parameter.
    """

    def differentiate(self, patterns: Any) -> tuple[Floats, Gradient]:
        """The scores, and a function that gives their weighted gradient."""

    def scores(self, patterns: Any) -> Floats:
        """The discriminants g, as (patterns, classes)."""
        return self.differentiate(patterns)[0]

    def parameters(self) -> Arrays:
        """The trainable arrays, in a form in which any value is valid."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {
            n: v for n, v in values.items() if isinstance(v, np.ndarray) and v.dtype.kind == "f"
        }

    def with_parameters(self, parameters: Arrays) -> Self:
        """A copy with these parameters, floored or normalised as the model needs."""
        return replace(self, **parameters)  # type: ignore[type-var]

    def learning_matrix(self) -> dict[str, Floats | float]:
        """The diagonal of U in eq. 26, by parameter name."""
        return dict.fromkeys(self.parameters(), 1.0)


class Loss:
    """A loss on a model's scores. A subclass need only define `__call__`."""

    def __call__(self, scores: Floats, targets: Ints) -> tuple[Floats, Floats]:
        """Each pattern's loss, as (patterns,), and its derivatives, as (patterns, classes)."""
        raise NotImplementedError

    def scaled_to(self, scores: Floats, targets: Ints) -> "Loss":
        """As a `Criterion`, a loss takes the scores in their own units."""
        return self

    def errors(self, scores: Floats, targets: Ints) -> int:
        """The true count of errors."""
        return count_errors(scores, targets)

    def measure(self, scores: Floats, targets: Ints) -> Floats:
        """Each pattern's distance past the decision boundary. It sets the size of a step."""
        return misclassification(scores, targets, np.inf)[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"


class Criterion(Protocol):
    def scaled_to(self, scores: Floats, targets: Ints) -> Loss:
        """The loss, fitted to the scores that the model gives before training."""
