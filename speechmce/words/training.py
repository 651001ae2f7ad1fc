"""The two steps of training a recogniser: a conventional baseline, then MCE."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from speechmce import __version__, mce
from speechmce.arrays import Bools
from speechmce.config import Settings, plain
from speechmce.features import Moments
from speechmce.features.clip_features import ClipFeatures
from speechmce.models import kinds
from speechmce.words.recognizer import Recognizer


def _summary(features: ClipFeatures) -> dict[str, Any]:
    clips = features.originals().token_clips()
    return {
        "speechmce": __version__,
        "clips": dict(sorted(Counter(clip.label for clip in clips).items())),
        "speakers": len({clip.speaker for clip in clips} - {None}),
        "augmented_copies": int(features.copies.max()),
    }


def fit_baseline(features: ClipFeatures, settings: Settings, seed: int = 0) -> Recognizer:
    """Maximum likelihood for `HMMSettings`, and clustering for templates and prototypes."""
    labels, targets = np.unique(
        [clip.label for clip in features.token_clips()], return_inverse=True
    )
    moments = Moments.of(features.tokens)
    model = kinds.fit(features.normalised(moments), targets, settings, seed)
    history = _summary(features) | {"baseline": plain(settings)}
    return Recognizer(features.front_end, moments, model, labels.tolist(), history)


def try_on_unseen(
    pilot: Recognizer,
    features: ClipFeatures,
    held_out: Bools,
    criterion: mce.MCE,
    descent: mce.Descent,
    seed: int = 0,
) -> mce.Curves:
    """Rehearse MCE without the `held_out` clips, which `pilot` must not have seen either."""
    training = pilot.examples(features.of_clips(~held_out))
    validation = pilot.examples(features.of_clips(held_out).originals())
    return mce.train(pilot.model, training, criterion, descent, validation=validation, seed=seed)[1]


def refine(
    baseline: Recognizer,
    features: ClipFeatures,
    criterion: mce.MCE,
    descent: mce.Descent,
    rehearsal: mce.Curves | None = None,
    seed: int = 0,
) -> Recognizer:
    """MCE on all of `features`, for as many epochs as the rehearsal found best."""
    model, curves = mce.train(
        baseline.model,
        baseline.examples(features),
        criterion,
        descent,
        stop_after=rehearsal.chosen if rehearsal else None,
        seed=seed,
    )
    record = {
        "criterion": plain(criterion),
        "descent": plain(descent),
        "curves": asdict(rehearsal or curves),
    }
    return replace(baseline, model=model, history=baseline.history | _summary(features) | record)
