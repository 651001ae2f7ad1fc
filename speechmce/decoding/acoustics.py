"""Maximum-likelihood training of the units' HMMs and of the projection that feeds them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import Count, NonNegative, Settings
from speechmce.decoding import transforms
from speechmce.decoding.contexts import with_contexts
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.speakers import adapted, each_speaker
from speechmce.features.extractor import WIDE, Extractor
from speechmce.models import HMM
from speechmce.models.hmm_training import grow_mixtures, own_class_statistics
from speechmce.sequences import Sequences

_DECORRELATIONS = 3
_MAP_PRIOR_FRAMES = 20
_SAMPLED_UTTERANCES = 1000  # Ample for one matrix.


class UnitSettings(Settings, frozen=True):
    """How the units' HMMs are fitted.

    rounds: of alignment and estimation after the flat start.
    own_word: a word with this many training examples gets word-specific phone models.
    own_context: a triphone or biphone with this many training examples gets a model.
    most_units: the limit on all models together. The time to score a frame grows with them.
    reach, dimensions: LDA takes this many frames on each side to this many features.
    smoothing: see `HMMSettings`.
    speaker_adaptive: whether the last rounds train on each speaker's fMLLR features.
    """

    gaussians: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4
    rounds: Count = 8
    own_word: Count = 30
    own_context: Count = 4
    most_units: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1000
    reach: Annotated[int, msgspec.Meta(ge=0, le=20)] = 4
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=128)] = 40
    smoothing: NonNegative = 50.0
    speaker_adaptive: bool = True


def _sample(aligned: Aligned, model: HMM) -> tuple[Sequences, list[Ints]]:
    """Utterances from all over the data, and the Gaussian of each of their frames."""
    paths = aligned.paths
    numbers = list(paths)[:: 1 + len(paths) // _SAMPLED_UTTERANCES]
    utterances = aligned.utterances[np.array(numbers)]
    pairs = zip(utterances, numbers, strict=True)
    return utterances, [transforms.aligned_gaussians(model, one, paths[n]) for one, n in pairs]


def projected(utterances: Sequences, projection: Floats) -> Sequences:
    return Sequences.of(transforms.project(frames, projection) for frames in utterances)


def adapted_to_speakers(
    aligned: Aligned, model: HMM, speakers: Sequence[Hashable], jobs: int | None
) -> Aligned:
    """With each speaker's frames adapted to the model, along the transcripts' paths."""
    paths, utterances = aligned.paths, aligned.utterances

    def adapt(numbers: Ints) -> list[Floats]:
        pairs = zip(utterances[numbers], map(paths.get, numbers.tolist()), strict=True)
        return adapted(model, list(pairs))

    return replace(aligned, utterances=each_speaker(adapt, speakers, utterances.lengths, jobs))


def map_adapted(model: HMM, aligned: Aligned, jobs: int | None) -> HMM:
    """MAP adaptation: each mean moves towards its frames, and the further the more it has."""
    segments = aligned.segments()
    found = own_class_statistics(model, segments.patterns, segments.targets, jobs)
    shifts = found.offsets / (found.counts[..., None] + _MAP_PRIOR_FRAMES)
    return replace(model, means=model.means + shifts)


def fit_units(
    aligned: Aligned,
    speakers: Sequence[Hashable],
    front_end: Extractor,
    settings: UnitSettings,
    jobs: int | None = None,
) -> tuple[HMM, Floats, Aligned]:
    """From a flat start to the model, its projection, and the last alignment."""
    model, statics = aligned.first_model(), front_end.statics

    def reestimated(start: HMM, iterations: int = 1) -> HMM:
        return aligned.reestimated(start, settings.smoothing, iterations, jobs)

    def realign(rounds: int, iterations: int) -> None:
        nonlocal model, aligned
        for _ in range(rounds):
            aligned = aligned.realigned(model, jobs)
            model = reestimated(model, iterations)

    def grow(most: int) -> None:
        nonlocal model
        while (gaussians := model.means.shape[1]) < most:
            model = grow_mixtures(model, min(2 * gaussians, most))
            realign(1, 3)

    realign(settings.rounds, 1)
    copies = len(aligned.clips) // len(set(aligned.clips))
    fewest = copies * settings.own_word, copies * settings.own_context
    aligned = with_contexts(aligned, *fewest, settings.most_units, front_end.shift_ms)
    model = reestimated(aligned.first_model(), 2)
    realign(2, 2)

    reach = settings.reach if statics < WIDE else 0
    projection = transforms.discriminant_projection(
        *_sample(aligned, model), reach, statics, settings.dimensions
    )
    aligned = replace(aligned, utterances=projected(aligned.utterances, projection))
    model = reestimated(aligned.first_model(), 2)
    grow(min(2, settings.gaussians))
    for _ in range(_DECORRELATIONS):
        utterances, gaussians = _sample(aligned, model)
        rotation = transforms.decorrelation(
            model, utterances.stacked(), np.concatenate(gaussians), jobs
        )
        projection = projection @ rotation
        aligned = replace(aligned, utterances=projected(aligned.utterances, rotation[None]))
        model = reestimated(replace(model, means=model.means @ rotation))

    if settings.speaker_adaptive:
        aligned = adapted_to_speakers(aligned, model, speakers, jobs)
        model = reestimated(model)
    grow(settings.gaussians)
    realign(1, 2)
    return model, projection, aligned
