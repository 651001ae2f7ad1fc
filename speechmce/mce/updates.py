"""Moving a model's parameters by one step."""

import math
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from speechmce.arrays import Arrays
from speechmce.mce.protocols import Discriminant

Model = TypeVar("Model", bound=Discriminant)


@dataclass
class Updater:
    """Eq. 26, with optional momentum and a spring of some `stiffness` that pulls to `start`."""

    momentum: float = 0.0
    stiffness: float = 0.0
    start: Arrays = field(default_factory=dict)
    velocity: Arrays = field(default_factory=dict)

    def __call__(self, model: Model, direction: Arrays, step: float) -> Model:
        if self.momentum:
            self.velocity = self.velocity or {n: np.zeros_like(d) for n, d in direction.items()}
            for name, velocity in self.velocity.items():
                velocity *= self.momentum
                velocity += direction[name]
            direction = self.velocity
        reach = step * (1 - self.momentum)
        values = {name: now + reach * direction[name] for name, now in model.parameters().items()}
        if self.stiffness:
            share = -math.expm1(-step * self.stiffness)
            for name, start in self.start.items():
                values[name] += share * (start - values[name])
        return model.with_parameters(values)
