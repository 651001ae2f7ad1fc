"""Speaker CMVN of a training set. `features.cmvn` does the arithmetic."""

from collections.abc import Hashable
from dataclasses import replace

from speechmce.arrays import Floats, Ints
from speechmce.decoding.speakers import each_speaker
from speechmce.features.cmvn import Moments, normalise
from speechmce.features.feature_set import FeatureSet
from speechmce.sequences import Sequences

_ONE_ALONE_IN = 3


def normalised_utterances(
    features: FeatureSet, moments: Moments, jobs: int | None
) -> tuple[Sequences, list[Hashable]]:
    """The utterances, and their speakers.

    Some are normalised alone, as a file is in `recognize`, so that one model suits both uses.
    """
    alone = (features.sources + features.copies) % _ONE_ALONE_IN == 0
    speakers = [None if lone else who for who, lone in zip(features.speakers(), alone, strict=True)]

    def cmvn(numbers: Ints) -> list[Floats]:
        tokens, one = features.tokens[numbers], [0] * len(numbers)
        return list(normalise(tokens, features.front_end, one, moments, speech_only=True))

    utterances = each_speaker(cmvn, speakers, features.tokens.lengths, jobs)
    return replace(utterances, energy_column=features.front_end.energy_column), speakers
