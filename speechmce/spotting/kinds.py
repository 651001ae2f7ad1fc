"""The kinds of keyword model: the name of each, how it is fitted, and how it is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from speechmce.arrays import Arrays
from speechmce.models import kinds
from speechmce.spotting.hmm import GaussianStates, fit_keyword_hmms
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.templates import TemplateFrames, fit_keyword_templates


class Kind(NamedTuple):
    """`fit(words, speech, settings)` gets the group of `SpotterSettings` named after the kind."""

    scorer: type[Any]
    fit: Callable[..., Keywords]


KINDS = {
    "dtw": Kind(TemplateFrames, fit_keyword_templates),
    "hmm": Kind(GaussianStates, fit_keyword_hmms),
}


def kind_of(keywords: Keywords) -> str:
    return next(name for name, kind in KINDS.items() if type(keywords.scorer) is kind.scorer)


def to_arrays(keywords: Keywords) -> Arrays:
    own = {f"model/{name}": array for name, array in kinds.to_arrays(keywords.scorer).items()}
    return own | {name: getattr(keywords, name) for name in ("bounds", "owners", "stay_scores")}


def from_arrays(kind: str, arrays: Arrays) -> Keywords:
    fields: dict[str, Any] = {
        name.removeprefix("model/"): array if np.ndim(array) else array.item()
        for name, array in arrays.items()
        if name.startswith("model/")
    }
    scorer = KINDS[kind].scorer(**fields).validated()
    return Keywords(scorer, arrays["bounds"], arrays["owners"], arrays["stay_scores"]).validated()
