"""Moving a model's parameters by one step."""

import math
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.mce.protocols import Discriminant

Model = TypeVar("Model", bound=Discriminant)

_MOMENTUM, _MEMORY = 0.9, 0.99
_FAINTEST = 1e-10  # Keeps the running means of a dead unit out of the slow subnormal range.
_FLATTEST = 1e-6  # A fainter slope is not magnified to a full step.


@dataclass
class Updater:
    """Eq. 26, with a spring of some `stiffness` that pulls to `start`.

    `adaptive` varies the learning matrix U_t as Adam does (Kingma and Ba, 2015), so that each
    parameter moves by about the step times the root of the model's own U.
    """

    adaptive: bool = False
    stiffness: float = 0.0
    start: Arrays = field(default_factory=dict)
    momentum: float = 0.0
    _moves: Arrays = field(default_factory=dict)
    _sums: dict[str, Floats] = field(default_factory=dict)
    _units: dict[str, Floats] = field(default_factory=dict)
    _updates: int = 0

    def forget(self) -> None:
        self._sums, self._moves, self._updates = {}, {}, 0

    def _adapted(self, model: Discriminant, name: str, slopes: Floats) -> Floats:
        if name not in self._sums:
            self._sums[name] = np.zeros((2, *slopes.shape), slopes.dtype)
            self._units[name] = np.sqrt(model.learning_matrix()[name], dtype=slopes.dtype)
        total, squares = self._sums[name]
        work = slopes + _FAINTEST
        total *= _MOMENTUM
        total += work
        squares *= _MEMORY
        squares += np.square(work, out=work)
        np.sqrt(squares, out=work)
        work += _FLATTEST
        np.divide(total, work, out=work)
        return np.multiply(work, self._units[name], out=work)

    def __call__(self, model: Model, direction: Arrays, step: float) -> Model:
        reach = step
        if self.adaptive:
            self._updates += 1
            direction = {name: self._adapted(model, name, direction[name]) for name in direction}
            # The first sums are short, so the step warms up.
            reach *= (1 - _MOMENTUM) * math.sqrt((1 - _MEMORY**self._updates) / (1 - _MEMORY))
        moves = {name: reach * slopes for name, slopes in direction.items()}
        if self.momentum:
            moves = {n: move + self.momentum * self._moves.get(n, 0) for n, move in moves.items()}
            self._moves = moves
        values = {name: now + moves[name] for name, now in model.parameters().items()}
        if self.stiffness:
            share = -math.expm1(-step * self.stiffness)
            for name, start in self.start.items():
                values[name] += share * (start - values[name])
        return model.with_parameters(values)
