"""What a recogniser asks of a model, and of the settings that fit one."""

from typing import Any, Protocol

from speechmce.arrays import Ints
from speechmce.config import Settings
from speechmce.mce.protocols import Discriminant


class Model(Discriminant, Protocol):
    """A discriminant that is a dataclass of arrays, numbers and strings, and so can be saved.

    If it has a method `validated()`, a model that is loaded from a file passes through that.
    """

    @property
    def classes(self) -> int: ...

    @property
    def dimensions(self) -> int: ...


class ModelSettings(Settings, frozen=True):
    """The shape of a model. A subclass adds its settings as fields, and defines `fit`."""

    def fit(self, patterns: Any, targets: Ints, *, seed: int = 0) -> Model:
        """The conventionally trained model, from which MCE starts. Classes count from 0."""
        raise NotImplementedError
