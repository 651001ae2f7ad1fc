"""MSPE for phonemes, in recordings whose marks say where each is and so where it is not."""

from collections.abc import Sequence

import numpy as np

from speechmce import mce
from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.feature_set import FeatureSet
from speechmce.spotting.calibration import LEAST_PEAKS, Calibration
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.mspe import Blocks, BlockSpotter, descend
from speechmce.spotting.training.mining import Mined, mine
from speechmce.spotting.training.phoneme_data import HELD_OUT
from speechmce.spotting.training.phoneme_settings import PhonemeSettings
from speechmce.spotting.training.phoneme_start import fit_phonemes

_FEW_MARKS = 100
_EVEN_SHARE = 0.8  # Of the rounds.


def _least_errors(tokens: Floats, false_alarms: Floats, settings: PhonemeSettings) -> float:
    """The threshold at which misses and false alarms, with their weights, cost the least."""
    scores = np.concatenate([tokens[np.isfinite(tokens)], false_alarms])
    gains = np.full(len(scores), -settings.mspe.false_alarm.weight)
    gains[: len(scores) - len(false_alarms)] = settings.mspe.miss.weight
    order = np.argsort(-scores, kind="stable")
    edges = np.r_[scores.max(initial=0) + 1e-3, scores[order], scores.min(initial=0) - 1e-3]
    accepted = int(np.r_[0, gains[order].cumsum()].argmax())
    return float(edges[accepted : accepted + 2].mean() if accepted else edges[:2][-1] + 1e-3)


def _wrong(found: Mined) -> Floats:
    """The scores of all peaks that are no hit. A second one in a mark counts as a false alarm."""
    return np.append(found.false_alarms, found.duplicates)


def _equal_errors(found: Mined) -> float:
    """The threshold at which there are as many misses as false alarms."""
    scores = np.sort(np.append(found.hits, _wrong(found)))[::-1]
    return float(scores[min(len(found.hits), np.isfinite(scores).sum()) - 1])


def _examples(mined: list[Mined], features: FeatureSet, settings: PhonemeSettings) -> mce.Examples:
    """Each mark with its collar, and then each phoneme's highest false alarms."""
    collar = settings.front_end.frames_in(settings.collar_ms)
    spans = [np.add(features.marks[features.marks[:, 2] < len(mined)], [-collar, collar, 0])]
    for phoneme, found in enumerate(mined):
        highest = found.spans[: settings.mined * max(len(found.hits), _FEW_MARKS)]
        spans.append(np.insert(highest, 2, phoneme, axis=1))
    starts, stops, owners = np.concatenate(spans).T
    blocks = Blocks(features.segments(starts - 2, stops + 1), owners)
    return mce.Examples(blocks, (np.arange(len(owners)) < len(spans[0])).astype(int))


def _corrected(thresholds: Floats, mined: list[Mined], settings: PhonemeSettings) -> Floats:
    """Thresholds drawn together and moved as one, by as much as suits held-out audio.

    A model is surer of its own training audio, and surest of the rare phonemes in it.
    """
    options, mspe = [], settings.mspe
    for kept in 1, 0.5, 0:
        shrunk = kept * thresholds + (1 - kept) * thresholds.mean()
        hits = np.concatenate([found.hits - h for found, h in zip(mined, shrunk, strict=True)])
        alarms = np.concatenate([_wrong(found) - h for found, h in zip(mined, shrunk, strict=True)])
        shift = _least_errors(hits, alarms, settings)
        cost = mspe.miss.weight * np.sum(hits < shift)
        options.append((cost + mspe.false_alarm.weight * np.sum(alarms >= shift), shrunk + shift))
    return min(options, key=lambda option: option[0])[1]


def train_phonemes(
    features: FeatureSet,
    labels: Sequence[str],
    settings: PhonemeSettings,
    *,
    start: Keywords | None = None,
    seed: int = 0,
) -> tuple[Keywords, Floats, list[Calibration]]:
    """Models, their thresholds, and how they did on the held-out audio.

    Thresholds descend with the models, and end at the exact minimum of the count that the loss
    smooths. Then the held-out audio corrects them.
    """
    training, held_out = features[features.folds != HELD_OUT], features[features.folds == HELD_OUT]
    raise_together([
        SpeechMCEError(f'Every "{label}" is in the audio that is held out. Mark more of them.')
        for number, label in enumerate(labels)
        if number not in training.marks[:, 2]
    ])  # fmt: skip
    start = start or fit_phonemes(training, len(labels), settings, seed)
    wait, collar = map(settings.front_end.frames_in, (settings.wait_ms, settings.collar_ms))

    def best(mined: list[Mined]) -> Floats:
        return np.array([_least_errors(found.hits, _wrong(found), settings) for found in mined])

    def examples(keywords: Keywords, done: int) -> tuple[mce.Examples, Floats]:
        mined = mine(keywords, training, wait, collar=collar)
        # A poor model errs least by never firing, and at that threshold it would learn nothing.
        early = done + 1 <= _EVEN_SHARE * settings.rounds
        thresholds = np.array(list(map(_equal_errors, mined))) if early else best(mined)
        return _examples(mined, training, settings), thresholds

    # With ξ infinite, a block scores what the detector does, so their thresholds are the same.
    model = BlockSpotter(start, np.zeros(start.count), np.inf)
    model = descend(model, examples, settings.mspe, settings.descent, settings.rounds, seed)
    thresholds = best(mine(model.keywords, training, wait, collar=collar))
    if not len(held_out.tokens):
        return model.keywords, thresholds, []
    mined = mine(model.keywords, held_out, wait, collar=collar)
    if min(len(_wrong(found)) for found in mined) < LEAST_PEAKS:
        raise SpeechMCEError("Too little audio is held out to test the thresholds. Mark more.")
    calibrations = [Calibration.of(_wrong(found), held_out.hours(), found.hits) for found in mined]
    return model.keywords, _corrected(thresholds, mined, settings), calibrations
