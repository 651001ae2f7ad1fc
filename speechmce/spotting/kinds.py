"""The kinds of keyword model: the name of each, how it is fitted, and how it is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError
from speechmce.models import kinds
from speechmce.spotting.hmm import GaussianStates, fit_keyword_hmms
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.posteriors import Posteriors, fit_posteriors
from speechmce.spotting.prototypes import PrototypeDistances, fit_prototype_distances
from speechmce.spotting.templates import TemplateFrames, fit_keyword_templates


class Kind(NamedTuple):
    """`fit` gets the group of settings that is named after the kind.

    For words, `fit(words, speech, settings)` gives `Keywords`. For phonemes,
    `fit(marked_speech, parts, settings, seed)` gives a scorer.
    """

    scorer: type[Any]
    fit: Callable[..., Any]


WORD_KINDS = {
    "dtw": Kind(TemplateFrames, fit_keyword_templates),
    "hmm": Kind(GaussianStates, fit_keyword_hmms),
}
PHONEME_KINDS = {
    "network": Kind(Posteriors, fit_posteriors),
    "pbmec": Kind(PrototypeDistances, fit_prototype_distances),
}
KINDS = WORD_KINDS | PHONEME_KINDS


def kind_of(keywords: Keywords) -> str:
    for name, kind in KINDS.items():
        if type(keywords.scorer) is kind.scorer:
            return name
    raise SpeechMCEError("A spotter that was spelled has no file. Spell it again from its model.")


def to_arrays(keywords: Keywords) -> Arrays:
    own = {f"model/{name}": array for name, array in kinds.to_arrays(keywords.scorer).items()}
    names = "bounds", "owners", "stay_scores", "gap"
    return own | {name: np.asarray(getattr(keywords, name)) for name in names}


def from_arrays(kind: str, arrays: Arrays) -> Keywords:
    fields: dict[str, Any] = {
        name.removeprefix("model/"): array if np.ndim(array) else array.item()
        for name, array in arrays.items()
        if name.startswith("model/")
    }
    scorer = KINDS[kind].scorer(**fields).validated()
    chains = arrays["bounds"], arrays["owners"], arrays["stay_scores"]
    return Keywords(scorer, *chains, int(arrays["gap"])).validated()
