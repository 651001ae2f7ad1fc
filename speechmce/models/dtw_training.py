"""Conventional templates, by selection or by clustering: the baseline, and the start for GPD."""

import math
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import Count, Exponent, Whole
from speechmce.errors import SpeechMCEError
from speechmce.models.checks import class_count
from speechmce.models.dtw import DTW, Steps, Trained
from speechmce.models.protocols import ModelSettings
from speechmce.sequences import Sequences, Tokens

_MOST_CANDIDATES = 100  # Selection compares every pair, so it draws this many from a large class.
_TEMPLATE_SHARE = 2 / 3  # A template longer than a token must crowd frames onto one of its own.


class DTWSettings(ModelSettings, frozen=True):
    """How templates are made.

    templates: for each class.
    start: "select" keeps the tokens that best stand for their class. "cluster" goes on from
        there by k-means, averaging each cluster along its warping paths.
    frames: the length of a clustered template. 0 is two thirds of the median in its class.
    iterations: of k-means.
    xi, zeta, trained, steps: see `DTW`.
    """

    templates: Count = 1
    start: Literal["cluster", "select"] = "cluster"
    frames: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = 0
    iterations: Whole = 4
    xi: Exponent = math.inf
    zeta: Exponent = math.inf
    trained: Trained = "both"
    steps: Steps = "symmetric"

    def check(self) -> None:
        if self.steps == "asymmetric" and self.xi != math.inf:
            raise SpeechMCEError("Asymmetric steps take only the best path. Leave out dtw.xi.")

    def fit(self, patterns: Tokens, targets: Ints, *, seed: int = 0) -> DTW:
        return fit_dtw(patterns, targets, self, seed=seed)


def _select(tokens: Sequences, count: int, random: np.random.Generator) -> list[Floats]:
    """Greedy k-medoids: each pick most shortens the tokens' distance to their nearest pick."""
    tokens = tokens[random.permutation(len(tokens))[: max(count, _MOST_CANDIDATES)]]
    distances = -DTW.from_templates(tokens, np.arange(len(tokens))).scores(tokens)
    picks: list[int] = []
    nearest = np.full((len(tokens), 1), np.inf)
    for _ in range(min(count, len(tokens))):
        totals = np.minimum(nearest, distances).sum(axis=0)
        totals[picks] = np.inf
        picks.append(int(totals.argmin()))
        nearest = np.minimum(nearest, distances[:, picks[-1:]])
    return list(tokens[np.array(picks)])


def _resampled(template: Floats, length: int) -> Floats:
    return template[np.linspace(0, len(template) - 1, length).round().astype(int)]


def _recentre(model: DTW, tokens: Sequences, targets: Ints) -> DTW:
    """One round of k-means, in which a token joins the nearest template of its own class."""
    own = targets[:, None] == model.owners
    if len(model.owners) > model.classes:
        distances = model.distortions(tokens) / model.path_lengths(tokens)
        nearest = np.where(own, distances, np.inf).argmin(axis=1)
        own = nearest[:, None] == np.arange(len(model.owners))
    counts, sums, _ = model.matched_moments(tokens, own.astype(float))
    counts = counts[:, None]
    return replace(model, frames=np.where(counts > 0, sums / np.maximum(counts, 1), model.frames))


def fit_dtw(
    tokens: Tokens, targets: Ints, settings: DTWSettings | None = None, *, seed: int = 0
) -> DTW:
    """Choose templates for each class, and by default refine them by k-means.

    Args:
        tokens: A (frames, dimensions) array for each token.
        targets: Each token's class, numbered from 0, as (tokens,).
        settings: How many templates to make, and how.
        seed: For the tokens that are drawn as candidates from a large class.

    Example:
        >>> tokens = [np.zeros((6, 2)), np.ones((9, 2))]
        >>> fit_dtw(tokens, [0, 1]).scores([np.ones((7, 2))]).argmax(axis=1).tolist()
        [1]
    """
    tokens, targets, settings = Sequences.of(tokens), np.asarray(targets), settings or DTWSettings()
    random, clustering = np.random.default_rng(seed), settings.start == "cluster"
    templates, owners = [], []
    for target in range(class_count(targets, len(tokens))):
        own = tokens[targets == target]
        length = settings.frames or math.ceil(_TEMPLATE_SHARE * np.median(own.lengths))
        for template in _select(own, settings.templates, random):
            templates.append(_resampled(template, length) if clustering else template)
            owners.append(target)
    model = replace(DTW.from_templates(templates, np.array(owners)), steps=settings.steps)
    for _ in range(settings.iterations if clustering else 0):
        model = _recentre(model, tokens, targets)
    return replace(model, xi=settings.xi, zeta=settings.zeta, trained=settings.trained).validated()
