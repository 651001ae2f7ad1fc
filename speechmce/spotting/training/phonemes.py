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


def _least_errors(tokens: Floats, false_alarms: Floats, costs: Floats) -> float:
    """The threshold of the least cost. `costs` are those of a miss and of a false alarm."""
    scores = np.concatenate([tokens[np.isfinite(tokens)], false_alarms])
    gains = np.full(len(scores), -float(costs[1]))
    gains[: len(scores) - len(false_alarms)] = costs[0]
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


def _corrected(thresholds: Floats, mined: list[Mined], costs: Floats) -> Floats:
    """Thresholds drawn together and moved as one, by as much as suits held-out audio.

    A model is surer of its own training audio, and surest of the rare phonemes in it.
    """
    options = []
    for kept in 1, 0.5, 0:
        shrunk = kept * thresholds + (1 - kept) * thresholds.mean()
        hits = np.concatenate([found.hits - h for found, h in zip(mined, shrunk, strict=True)])
        alarms = np.concatenate([_wrong(found) - h for found, h in zip(mined, shrunk, strict=True)])
        shift = _least_errors(hits, alarms, costs)
        options.append((costs @ [np.sum(hits < shift), np.sum(alarms >= shift)], shrunk + shift))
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

    Thresholds descend with the models. Unless they are to be kept so, they end at the exact minimum
    of the count that the loss smooths, and then the held-out audio corrects them.
    """
    training, held_out = features[features.folds != HELD_OUT], features[features.folds == HELD_OUT]
    raise_together([
        SpeechMCEError(f'Every "{label}" is in the audio that is held out. Mark more of them.')
        for number, label in enumerate(labels)
        if number not in training.marks[:, 2]
    ])  # fmt: skip
    start = start or fit_phonemes(training, len(labels), settings, seed)
    wait, collar = map(settings.front_end.frames_in, (settings.wait_ms, settings.collar_ms))
    sides, counted = (
        (settings.mspe.miss, settings.mspe.false_alarm),
        settings.thresholds == "counted",
    )
    costs = np.column_stack([side.by_keyword(len(labels))[0] for side in sides])

    def best(mined: list[Mined]) -> Floats:
        pairs = zip(mined, costs, strict=True)
        return np.array([_least_errors(found.hits, _wrong(found), own) for found, own in pairs])

    def examples(keywords: Keywords, done: int) -> tuple[mce.Examples, Floats | None]:
        mined = mine(keywords, training, wait, collar=collar)
        data = _examples(mined, training, settings)
        # A poor model errs least by never firing, and at that threshold it would learn nothing.
        if done + 1 <= (_EVEN_SHARE * settings.rounds if counted else 1):
            return data, np.array(list(map(_equal_errors, mined)))
        return data, best(mined) if counted else None

    model = BlockSpotter(start, np.zeros(start.count), settings.xi)
    model = descend(model, examples, settings.mspe, settings.descent, settings.rounds, seed)
    thresholds = model.thresholds
    if counted or not settings.rounds:
        thresholds = best(mine(model.keywords, training, wait, collar=collar))
    if not len(held_out.tokens):
        return model.keywords, thresholds, []
    mined = mine(model.keywords, held_out, wait, collar=collar)
    if min(len(_wrong(found)) for found in mined) < LEAST_PEAKS:
        raise SpeechMCEError("Too little audio is held out to test the thresholds. Mark more.")
    calibrations = [Calibration.of(_wrong(found), held_out.hours(), found.hits) for found in mined]
    if counted:
        thresholds = _corrected(thresholds, mined, costs.mean(axis=0))
    return model.keywords, thresholds, calibrations
