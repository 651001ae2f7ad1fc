"""The conventional phoneme models from which MSPE starts."""

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.features.extractor import WIDE
from speechmce.features.feature_set import NO_CLASS, FeatureSet
from speechmce.models.pbmec_training import PBMECSettings, fit_prototypes
from speechmce.sequences import Sequences
from speechmce.spotting.keywords import Keywords, duration_penalties
from speechmce.spotting.scorers.base import FrameScorer
from speechmce.spotting.scorers.network import PosteriorScorer
from speechmce.spotting.scorers.prototypes import PrototypeScorer
from speechmce.spotting.training.initialise import fit_frame_classifier, global_cmvn
from speechmce.spotting.training.phoneme_settings import PhonemeSettings

_SAMPLE_FRAMES, _MEASURED_FRAMES = 40_000, 100_000  # For CMVN, and for k-means.
_WIDE_JITTER = 0.6
_NOISE_ROWS = 4096  # Drawing the noise of every frame would cost as much as training on it.
_MOST_PHONES = 100
_MARKS_AT_ONCE = 10_000


def _even_states(features: FeatureSet, parts: int) -> Ints:
    """For each frame, `phone * parts + part` with each mark cut evenly, or `NO_CLASS`."""
    # The longest are written last, since a brief mark may have been widened into them.
    order = np.argsort(np.diff(features.marks[:, :2])[:, 0], kind="stable")
    starts, stops, phones = features.marks[order].T
    marks = features.segments(starts, stops)
    states = np.full(len(features.tokens.frames), NO_CLASS, np.int32)
    for at in marks.parts(_MARKS_AT_ONCE):
        lengths, firsts = np.repeat([marks.lengths[at], phones[at] * parts], marks.lengths[at], 1)
        states[marks[at].rows()] = firsts + (2 * marks[at].positions() + 1) * parts // (2 * lengths)
    return states


def _phoneme_scorer(
    features: FeatureSet, count: int, settings: PhonemeSettings, seed: int
) -> FrameScorer:
    """Fit prototypes or a network to score a frame in each state of the first `count` phones."""
    rows, wanted = features.tokens.rows(), count * settings.parts
    states = _even_states(features, settings.parts)[rows]
    cmvn = global_cmvn(features.frames_at(rows[:: 1 + len(rows) // _SAMPLE_FRAMES]))
    random = np.random.default_rng(seed)

    def frames_at(chosen: Ints) -> Floats:
        return cmvn.standardised(features.frames_at(rows[chosen]))

    if settings.model == "pbmec":
        by_state = (random.permutation(np.flatnonzero(states == state)) for state in range(wanted))
        chosen = np.concatenate([own[: _MEASURED_FRAMES // wanted] for own in by_state])
        shape = PBMECSettings(prototypes=settings.pbmec.prototypes, window=1, lvq_steps=0)
        windows = Sequences.of([frames_at(chosen)])
        prototypes = fit_prototypes(windows, states[chosen], wanted, shape, seed)
        return PrototypeScorer(cmvn.standardiser, prototypes, settings.pbmec.zeta)
    # Phones that are not to be spotted get outputs too, which teaches the network more.
    # One last output, `other`, takes unmarked frames and the phones beyond `_MOST_PHONES`.
    other = min(features.marks[:, 2].max() + 1, _MOST_PHONES) * settings.parts
    states[(states == NO_CLASS) | (states > other)] = other
    wide = features.front_end.dimensions >= WIDE
    jitter = _WIDE_JITTER * wide if settings.jitter == "auto" else settings.jitter
    noise = jitter * random.standard_normal((_NOISE_ROWS, cmvn.dimensions), np.float32)

    def jittered(chosen: Ints) -> Floats:
        return frames_at(chosen) + noise[random.integers(_NOISE_ROWS, size=len(chosen))]

    network = fit_frame_classifier(jittered, states, other + 1, settings.network, seed)
    return PosteriorScorer(cmvn.standardiser, network.sizes, network.weights, wanted)


def fit_phonemes(
    features: FeatureSet, count: int, settings: PhonemeSettings, seed: int
) -> Keywords:
    """A chain of `settings.parts` states for each of the first `count` classes of the marks."""
    parts, longest, durations = settings.parts, settings.longest_stay, []
    starts, stops, phones = features.marks.T
    for phone in range(count):
        usual = (np.median((stops - starts)[phones == phone]) / parts).clip(1, longest)
        durations.append(duration_penalties(parts, usual, longest, settings.stiffness))
    scorer, chains = _phoneme_scorer(features, count, settings, seed), np.arange(count + 1)
    gap = settings.front_end.frames_in(settings.gap_ms)
    return Keywords(scorer, parts * chains, chains[:-1], np.concatenate(durations), gap)
