"""The two steps of training a recogniser: a conventional baseline, then MCE."""

import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from speechmce import __version__, mce
from speechmce.arrays import Bools
from speechmce.config import Settings, plain
from speechmce.features import Moments
from speechmce.features.clip_features import ClipFeatures
from speechmce.jobs import each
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


def _recorded(
    start: Recognizer,
    model: kinds.Model,
    features: ClipFeatures,
    settings: tuple[mce.MCE, mce.Descent],
    curves: mce.Curves,
) -> Recognizer:
    criterion, descent = map(plain, settings)
    record = {"criterion": criterion, "descent": descent, "curves": asdict(curves)}
    return replace(start, model=model, history=start.history | _summary(features) | record)


def refine(
    baseline: Recognizer,
    features: ClipFeatures,
    criterion: mce.MCE,
    descent: mce.Descent,
    rehearsal: mce.Curves | None = None,
    seed: int = 0,
) -> Recognizer:
    """MCE on all of `features`, for as many epochs as the rehearsal found best."""
    data, epochs = baseline.examples(features), rehearsal.chosen if rehearsal else None
    model, curves = mce.train(
        baseline.model, data, criterion, descent, stop_after=epochs, seed=seed
    )
    return _recorded(baseline, model, features, (criterion, descent), rehearsal or curves)


def rehearse_and_refine(
    start: Callable[[ClipFeatures], Recognizer],
    features: ClipFeatures,
    held_out: Bools,
    criterion: mce.MCE,
    descent: mce.Descent,
    seed: int = 0,
    jobs: int | None = None,
) -> tuple[Recognizer, mce.Curves]:
    """`try_on_unseen` and `refine` side by side, each from the baseline that `start` gives it."""
    rehearsals: list[mce.Curves] = []
    models: list[kinds.Model] = []

    def rehearse() -> Recognizer:
        pilot = start(features.of_clips(~held_out))
        rehearsals.append(try_on_unseen(pilot, features, held_out, criterion, descent, seed))
        return pilot

    def descend() -> Recognizer:
        baseline = start(features)
        # While the rehearsal is still running, any epoch may turn out to be the one to keep.
        epochs = rehearsals[0].chosen if rehearsals else None
        training = baseline.model, baseline.examples(features), criterion, descent
        mce.train(*training, stop_after=epochs, on_epoch=models.append, seed=seed)
        return baseline

    # With no title these stay on this machine, where they can share the two lists.
    _, baseline = each(operator.call, [rehearse, descend], jobs)
    (curves,) = rehearsals
    refined = _recorded(baseline, models[curves.chosen], features, (criterion, descent), curves)
    return refined, curves
