"""Prototypes by k-means and LVQ3: the baseline for PBMEC, and the start for GPD."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from speechmce.arrays import Floats, Ints
from speechmce.config import Count, Settings, Whole
from speechmce.errors import SpeechMCEError
from speechmce.kernels.prototypes import lvq3
from speechmce.models.checks import class_count
from speechmce.models.clustering import k_means
from speechmce.models.pbmec import PBMEC
from speechmce.sequences import Sequences, Tokens

_WINDOWS_A_PROTOTYPE = 100  # k-means gains little from more.
# Kohonen's advice for the first rate, the window's width and the share for two right prototypes.
_LVQ3 = 0.03, 0.3, 0.2


class PBMECSettings(Settings, frozen=True):
    """How prototypes are made.

    pronunciations: each class's phonemes, such as "B IY". If there are none, each class gets
        `parts` phonemes of its own.
    prototypes: for each phoneme.
    window, stride: a window is so many frames, so far apart.
    iterations: of realigning the tokens and clustering again.
    lvq_steps: of LVQ3, for each prototype. 0 leaves them as k-means made them.
    """

    pronunciations: tuple[str, ...] = ()
    parts: Annotated[int, Meta(ge=1, le=100)] = 6
    prototypes: Annotated[int, Meta(ge=1, le=1000)] = 8
    window: Annotated[int, Meta(ge=1, le=31)] = 3
    stride: Annotated[Count, Meta(le=30)] = 2
    zeta: Annotated[float, Meta(ge=1, le=1000)] = 30.0
    iterations: Whole = 2
    lvq_steps: Whole = 200

    def offsets(self) -> Ints:
        return (np.arange(self.window) - self.window // 2) * self.stride


def _strings(classes: int, settings: PBMECSettings) -> tuple[Ints, Ints]:
    own = [" ".join(f"{k}/{part}" for part in range(settings.parts)) for k in range(classes)]
    spelled = [text.split() for text in settings.pronunciations or own]
    if len(spelled) != classes or not all(spelled):
        raise SpeechMCEError(f"Give a pronunciation for each of the {classes} classes, or none.")
    strings = np.unique(np.concatenate(spelled), return_inverse=True)[1]
    return strings, np.cumsum([0, *map(len, spelled)])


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
    for phoneme in range(count):
        picks = random.permutation(np.flatnonzero(phonemes == phoneme))[
            : _WINDOWS_A_PROTOTYPE * size
        ]
        # Tokens shorter than their string can leave a phoneme with no frames.
        windows = _windows(tokens, picks if len(picks) else np.zeros(1, int), offsets)
        prototypes[phoneme] = np.resize(k_means(windows, size, seed)[0], prototypes.shape[1:])
    if settings.lvq_steps and count > 1:
        picks = random.choice(np.flatnonzero(phonemes >= 0), settings.lvq_steps * size * count)
        prototypes = lvq3(prototypes, _windows(tokens, picks, offsets), phonemes[picks], *_LVQ3)
    return prototypes


def fit_pbmec(
    tokens: Tokens, targets: Ints, settings: PBMECSettings | None = None, *, seed: int = 0
) -> PBMEC:
    """From tokens cut evenly into their phonemes, and then realigned."""
    tokens, targets, settings = (
        Sequences.of(tokens),
        np.asarray(targets),
        settings or PBMECSettings(),
    )
    strings, bounds = _strings(class_count(targets, len(tokens)), settings)
    classes, lengths = np.repeat(targets, tokens.lengths), np.repeat(tokens.lengths, tokens.lengths)
    phonemes = strings[bounds[classes] + tokens.positions() * np.diff(bounds)[classes] // lengths]
    count, clustering = int(strings.max()) + 1, settings.replace(lvq_steps=0)
    model = PBMEC(np.empty(0), settings.offsets(), strings, bounds, settings.zeta)
    for _ in range(settings.iterations):
        model = replace(model, prototypes=fit_prototypes(tokens, phonemes, count, clustering, seed))
        own = 1.0 * (targets[:, None] == np.arange(model.classes))
        phonemes = model.visits(model.frame_distances(tokens), tokens.lengths, own).argmax(axis=1)
    return replace(model, prototypes=fit_prototypes(tokens, phonemes, count, settings, seed))
