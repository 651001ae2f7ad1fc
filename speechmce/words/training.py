"""The two steps of training a recogniser: a conventional baseline, then MCE."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from speechmce import __version__
from speechmce.arrays import Bools, Ints
from speechmce.config import plain
from speechmce.features.cmvn import Moments
from speechmce.features.feature_set import FeatureSet
from speechmce.mce import Criterion, Descent
from speechmce.models.protocols import ModelSettings
from speechmce.training.selection import Run, select_and_refit
from speechmce.training.splits import hold_out
from speechmce.words.recognizer import Recognizer


def validation_clips(features: FeatureSet, seed: int) -> Bools:
    """A flag for each clip: whether to hold it out. Only clips that have tokens are flagged."""
    speakers, labels = zip(*((clip.speaker, clip.label) for clip in features.clips), strict=True)
    usable = np.isin(range(len(labels)), features.sources)
    return hold_out(speakers, labels, usable=usable, seed=seed)


def label_numbers(features: FeatureSet) -> tuple[np.ndarray, Ints]:
    """The labels in sorted order, and each token's number among them."""
    return np.unique([clip.label for clip in features.token_clips()], return_inverse=True)


def _summary(features: FeatureSet) -> dict[str, Any]:
    clips = features.originals().token_clips()
    return {
        "speechmce": __version__,
        "clips": dict(sorted(Counter(clip.label for clip in clips).items())),
        "speakers": len({clip.speaker for clip in clips} - {None}),
        "augmented_copies": int(features.copies.max()),
    }


def fit_baseline(features: FeatureSet, settings: ModelSettings, seed: int = 0) -> Recognizer:
    """Maximum likelihood for `HMMSettings`, and clustering for templates and prototypes."""
    (labels, targets), moments = label_numbers(features), Moments.of(features.tokens)
    model = settings.fit(features.normalised(moments), targets, seed=seed)
    history = _summary(features) | {"baseline": plain(settings)}
    return Recognizer(features.front_end, moments, model, labels.tolist(), history)


def refine(
    baseline: Recognizer,
    validation_baseline: Recognizer | None,
    features: FeatureSet,
    criterion: Criterion,
    descent: Descent,
    *,
    seed: int = 0,
    jobs: int | None = 1,
    on_validated: Callable[[Recognizer], object] = lambda _: None,
) -> Recognizer:
    """Train `baseline` on all of `features`.

    `validation_baseline` has not seen the `validation_clips`, which choose the count of epochs.
    `on_validated` is given that model as it is after those epochs.
    """
    validation = None
    if (start := validation_baseline) is not None:
        held_out = validation_clips(features, seed)
        parts = features.of_clips(~held_out), features.of_clips(held_out).originals()
        validation = Run(start.model, start.examples(parts[0]), start.examples(parts[1]))
    final = Run(baseline.model, baseline.examples(features))
    model, validated, curves = select_and_refit(
        final, validation, criterion, descent, seed=seed, jobs=jobs
    )
    if start is not None and validated is not None:
        on_validated(replace(start, model=validated))
    record = {"criterion": plain(criterion), "descent": plain(descent), "curves": asdict(curves)}
    return replace(baseline, model=model, history=baseline.history | _summary(features) | record)
