"""Prototypes by k-means and LVQ3: the baseline for PBMEC, and the start for GPD."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from speechmce.arrays import Floats, Ints
from speechmce.config import Count, Whole
from speechmce.errors import SpeechMCEError
from speechmce.kernels.prototypes import lvq3
from speechmce.models.checks import class_count
from speechmce.models.clustering import k_means
from speechmce.models.pbmec import PBMEC
from speechmce.models.protocols import ModelSettings
from speechmce.sequences import Sequences, Tokens

OWN_PHONEMES = 3  # Of a class that has no pronunciation.
_WINDOWS_A_PROTOTYPE = 100  # k-means gains little from more.
# Kohonen's advice for the first rate, the window's width and the share for two right prototypes.
_LVQ3 = 0.03, 0.3, 0.2


class PBMECSettings(ModelSettings, frozen=True):
    """How prototypes are made.

    pronunciations: for each class, its strings of phonemes, such as ("IY DH ER", "AY DH ER").
        A class with none is three phonemes of its own.
    parts: each phoneme is cut into so many, which follow one another.
    prototypes: for each part.
    window, stride: a window is so many frames, so far apart.
    zeta: see `PBMEC`.
    iterations: of realigning the tokens to each part's mean, before clustering.
    lvq_steps: of LVQ3, for each prototype. It helps detectors, but not strings of parts.
    """

    pronunciations: tuple[tuple[str, ...], ...] = ()
    parts: Annotated[int, Meta(ge=1, le=100)] = 3
    prototypes: Annotated[int, Meta(ge=1, le=1000)] = 3
    window: Annotated[int, Meta(ge=1, le=31)] = 3
    stride: Annotated[Count, Meta(le=30)] = 3
    zeta: Annotated[float, Meta(ge=1, le=1000)] = 30.0
    iterations: Whole = 1
    lvq_steps: Whole = 0

    def check(self) -> None:
        if not all(text.split() for known in self.pronunciations for text in known):
            raise SpeechMCEError('A pronunciation is empty. Write its phonemes, as in "B IY".')

    def offsets(self) -> Ints:
        return (np.arange(self.window) - self.window // 2) * self.stride

    def fit(self, patterns: Tokens, targets: Ints, *, seed: int = 0) -> PBMEC:
        return fit_pbmec(patterns, targets, self, seed=seed)


def _strings(classes: int, settings: PBMECSettings) -> tuple[Ints, Ints, Ints]:
    """The `strings`, `bounds` and `owners` of a `PBMEC`."""
    pronunciations = settings.pronunciations or ((),) * classes
    if len(pronunciations) != classes:
        raise SpeechMCEError(f"Give pronunciations for each of the {classes} classes, or for none.")
    numbers: dict[tuple[str, int], int] = {}
    strings, bounds, owners = [], [0], []
    for owner, known in enumerate(pronunciations):
        own = [f"{owner} {place}" for place in range(OWN_PHONEMES)]  # No other has a space.
        for phonemes in [text.split() for text in known] or [own]:
            parts = [(phoneme, part) for phoneme in phonemes for part in range(settings.parts)]
            strings += [numbers.setdefault(part, len(numbers)) for part in parts]
            bounds.append(len(strings))
            owners.append(owner)
    return np.array(strings), np.array(bounds), np.array(owners)


def _windows(tokens: Sequences, picks: Ints, offsets: Ints) -> Floats:
    """The windows at some of the tokens' frames, which are numbered end to end."""
    ends = tokens.lengths.cumsum()
    owners = np.searchsorted(ends, picks, side="right")
    lengths = tokens.lengths[owners, None]
    places = np.clip((picks - ends[owners])[:, None] + lengths + offsets, 0, lengths - 1)
    return tokens.frames[tokens.starts[owners, None] + places].reshape(len(picks), -1)


def fit_prototypes(
    tokens: Sequences, phonemes: Ints, count: int, settings: PBMECSettings, seed: int = 0
) -> Floats:
    """Prototypes of `count` phonemes. `phonemes` labels each frame, or is -1 to skip it."""
    random, offsets, size = np.random.default_rng(seed), settings.offsets(), settings.prototypes
    prototypes: Floats = np.empty((count, size, len(offsets) * tokens.dimensions))
    labelled = np.flatnonzero(phonemes >= 0)
    for phoneme in range(count):
        own = np.flatnonzero(phonemes == phoneme)
        # A short token or an unused pronunciation can leave a phoneme with no frames.
        picks = random.permutation(own if len(own) else labelled)[: _WINDOWS_A_PROTOTYPE * size]
        windows = _windows(tokens, picks, offsets)
        centres = windows.mean(axis=0) if size == 1 else k_means(windows, size, seed)[0]
        prototypes[phoneme] = np.resize(centres, prototypes.shape[1:])
    if settings.lvq_steps and count > 1:
        picks = random.choice(labelled, settings.lvq_steps * size * count)
        prototypes = lvq3(prototypes, _windows(tokens, picks, offsets), phonemes[picks], *_LVQ3)
    return prototypes


def _cut_evenly(model: PBMEC, tokens: Sequences, targets: Ints, seed: int) -> Ints:
    """Each frame's phoneme, with each token taken as a random pronunciation of its class."""
    first, last = (np.searchsorted(model.owners, targets, side) for side in ("left", "right"))
    chosen = np.random.default_rng(seed).integers(first, last).repeat(tokens.lengths)
    shares = tokens.positions() / tokens.lengths.repeat(tokens.lengths)
    places = (shares * np.diff(model.bounds)[chosen]).astype(int)
    return model.strings[model.bounds[chosen] + places]


def fit_pbmec(
    tokens: Tokens, targets: Ints, settings: PBMECSettings | None = None, *, seed: int = 0
) -> PBMEC:
    """Find prototypes by k-means, in tokens that are cut evenly into phonemes and then realigned.

    Args:
        tokens: A (frames, dimensions) array for each token.
        targets: Each token's class, numbered from 0, as (tokens,).
        settings: The prototypes, their window and each class's pronunciations.
        seed: For k-means.

    Example:
        >>> tokens = list(np.random.default_rng(0).normal([[[0]], [[3]]], size=(2, 40, 4)))
        >>> fit_pbmec(tokens, [0, 1]).scores(tokens).argmax(axis=1).tolist()
        [0, 1]
    """
    tokens, targets = Sequences.of(tokens), np.asarray(targets)
    settings = settings or PBMECSettings()
    strings, bounds, owners = _strings(class_count(targets, len(tokens)), settings)
    model = PBMEC(np.empty(0), settings.offsets(), strings, bounds, owners, settings.zeta)
    phonemes, count = _cut_evenly(model, tokens, targets, seed), int(strings.max()) + 1
    means = settings.replace(prototypes=1, lvq_steps=0)
    for _ in range(settings.iterations):
        prototypes = fit_prototypes(tokens, phonemes, count, means, seed)
        phonemes = replace(model, prototypes=prototypes).align(tokens, targets)
    return replace(model, prototypes=fit_prototypes(tokens, phonemes, count, settings, seed))
