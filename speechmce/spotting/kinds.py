"""The kinds of keyword model: the name of each, how it is fitted, and how it is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError
from speechmce.io import model_fields
from speechmce.spotting.hmm import GaussianStates, fit_keyword_hmms
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.neural import NeuralStates, fit_neural_keywords
from speechmce.spotting.posteriors import Posteriors, fit_posteriors
from speechmce.spotting.prototypes import PrototypeDistances, fit_prototype_distances
from speechmce.spotting.templates import TemplateFrames, fit_keyword_templates


class Kind(NamedTuple):
    """`fit` gets the group of settings that is named after the kind.

    For words, `fit(words, speech, settings, seed)` gives `Keywords`, from up to `speech_frames`
    of other sound. For phonemes, `fit(marked_speech, parts, settings, seed)` gives a scorer.
    """

    scorer: type[Any]
    fit: Callable[..., Any]
    speech_frames: int = 30_000


WORD_KINDS = {
    "dtw": Kind(TemplateFrames, fit_keyword_templates),
    "hmm": Kind(GaussianStates, fit_keyword_hmms),
    "neural": Kind(NeuralStates, fit_neural_keywords, 500_000),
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
    chains = model_fields.to_arrays(keywords, without="scorer")
    return chains | model_fields.to_arrays(keywords.scorer, "model/")


def from_arrays(kind: str, arrays: Arrays) -> Keywords:
    scorer = model_fields.from_arrays(KINDS[kind].scorer, arrays, "model/").validated()
    return model_fields.from_arrays(Keywords, arrays, scorer=scorer).validated()
