"""Learning vector quantisation: the nearest of a few templates a class, by Euclidean distance."""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from speechmce.arrays import Arrays, Floats, Ints
from speechmce.mce.protocols import Discriminant, Gradient
from speechmce.models.checks import class_count, in_blocks, patterns_of, require
from speechmce.models.clustering import k_means
from speechmce.models.protocols import ModelSettings


class LVQSettings(ModelSettings, frozen=True):
    """templates: for each class."""

    templates: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 8

    def fit(self, patterns: Floats, targets: Ints, *, seed: int = 0) -> "LVQ":
        return fit_lvq(patterns, targets, self, seed=seed)


@dataclass(frozen=True, eq=False)
class LVQ(Discriminant):
    """templates: (templates, classes, dimensions)."""

    templates: Floats

    def validated(self) -> Self:
        """Check a model that was not built here."""
        sound = self.templates.ndim == 3 and self.templates.size > 0
        require("LVQ model", {
            "its templates must be finite, on three axes": sound
            and np.isfinite(self.templates).all(),
        })  # fmt: skip
        return self

    @property
    def classes(self) -> int:
        return self.templates.shape[1]

    @property
    def dimensions(self) -> int:
        return self.templates.shape[2]

    def _closeness(self, patterns: Floats) -> Floats:
        """|x|² - |x - r|², as (templates, classes, patterns)."""
        rows = self.templates.reshape(-1, self.dimensions)
        products = rows @ (2 * patterns.T)
        products -= np.vecdot(rows, rows)[:, None]
        return products.reshape(-1, self.classes, len(patterns))

    def _scores(self, patterns: Floats) -> Floats:
        return (self._closeness(patterns).max(axis=0) - np.vecdot(patterns, patterns)).T

    def scores(self, patterns: Floats) -> Floats:
        """The squared distance to each class's nearest template, negated."""
        width = len(self.templates) * self.classes
        return in_blocks(self._scores, patterns_of(patterns, self.dimensions), width)

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        patterns = patterns_of(patterns, self.dimensions)
        closeness = self._closeness(patterns)
        nearest = closeness.max(axis=0)

        def gradient(weights: Floats) -> Arrays:
            pulls = (closeness == nearest) * (2 * weights.T)
            sums = (pulls.reshape(-1, len(patterns)) @ patterns).reshape(self.templates.shape)
            return {"templates": sums - pulls.sum(axis=2, keepdims=True) * self.templates}

        return (nearest - np.vecdot(patterns, patterns)).T, gradient


def fit_lvq(
    patterns: Floats, targets: Ints, settings: LVQSettings | None = None, *, seed: int = 0
) -> LVQ:
    """Find templates by k-means in each class. A class of too few patterns repeats its templates.

    Args:
        patterns: The training set, as (patterns, dimensions).
        targets: Each pattern's class, numbered from 0, as (patterns,).
        settings: The count of templates.
        seed: For k-means.

    Example:
        >>> patterns = np.array([[0.0, 1], [1, 0], [5, 6], [6, 5]])
        >>> fit_lvq(patterns, [0, 0, 1, 1], LVQSettings(templates=1)).templates.tolist()
        [[[0.5, 0.5], [5.5, 5.5]]]
    """
    count, targets = (settings or LVQSettings()).templates, np.asarray(targets)
    patterns, templates = np.asarray(patterns, np.float64), []
    for target in range(class_count(targets, len(patterns))):
        own = patterns[targets == target]
        centres = own.mean(axis=0) if count == 1 else k_means(own, count, seed)[0]
        templates.append(np.resize(centres, (count, own.shape[1])))
    return LVQ(np.stack(templates, axis=1))
