"""MSPE for phonemes, in recordings whose marks say where each is and so where it is not."""

from typing import NamedTuple

import numpy as np

from speechmce import mce
from speechmce.arrays import Floats, Ints
from speechmce.errors import SpeechMCEError
from speechmce.spotting.calibration import LEAST_PEAKS, Calibration
from speechmce.spotting.keywords import Keywords, even_stays
from speechmce.spotting.kinds import KINDS
from speechmce.spotting.marked import MarkedSpeech
from speechmce.spotting.mspe import Blocks, BlockSpotter, descend
from speechmce.spotting.search import find_peaks
from speechmce.spotting.settings import PhonemeSettings

_NO_MARK = -1
_FEW_MARKS = 100
_EVEN_SHARE = 0.8  # Of the rounds.


class _Judged(NamedTuple):
    """One phoneme's peaks in marked speech.

    tokens: the score of each mark's best peak, or -inf if it has none.
    false_alarms: the scores of all other peaks, second ones within a mark among them.
    strays: the start and the stop of each peak that lies in no mark, best first.
    """

    tokens: Floats
    false_alarms: Floats
    strays: Ints


def _judge(keywords: Keywords, speech: MarkedSpeech, settings: PhonemeSettings) -> list[_Judged]:
    wait, collar = map(settings.front_end.frames_in, (settings.wait_ms, settings.collar_ms))
    peaks, judged = find_peaks(keywords, speech.blocks(), wait), []
    for keyword in range(keywords.count):
        own = np.flatnonzero(peaks.keywords == keyword)
        own = own[np.argsort(-peaks.scores[own], kind="stable")]
        scores, spans = peaks.scores[own], np.c_[peaks.starts[own], peaks.stops[own]]
        starts, stops = (edges[speech.units == keyword] for edges in (speech.starts, speech.stops))
        middles = spans.mean(axis=1)
        marks = np.searchsorted(starts - collar, middles, side="right") - 1
        marks[middles > np.append(stops, 0)[marks] + collar] = _NO_MARK
        found, bests = np.unique(marks, return_index=True)
        found, bests = found[found != _NO_MARK], bests[found != _NO_MARK]
        tokens = np.full(len(starts), -np.inf)
        tokens[found] = scores[bests]
        judged.append(_Judged(tokens, np.delete(scores, bests), spans[marks == _NO_MARK]))
    return judged


def _least_errors(tokens: Floats, false_alarms: Floats, settings: PhonemeSettings) -> float:
    """The threshold at which misses and false alarms, with their weights, cost the least."""
    scores = np.concatenate([tokens[np.isfinite(tokens)], false_alarms])
    gains = np.full(len(scores), -settings.mspe.false_alarm.weight)
    gains[: len(scores) - len(false_alarms)] = settings.mspe.miss.weight
    order = np.argsort(-scores, kind="stable")
    edges = np.r_[scores.max(initial=0) + 1e-3, scores[order], scores.min(initial=0) - 1e-3]
    accepted = int(np.r_[0, gains[order].cumsum()].argmax())
    return float(edges[accepted : accepted + 2].mean() if accepted else edges[:2][-1] + 1e-3)


def _even_errors(judged: _Judged) -> float:
    """The threshold at which there are as many misses as false alarms."""
    scores = np.sort(np.concatenate([judged.tokens, judged.false_alarms]))[::-1]
    return float(scores[min(len(judged.tokens), np.isfinite(scores).sum()) - 1])


def _examples(
    judged: list[_Judged], speech: MarkedSpeech, settings: PhonemeSettings
) -> mce.Examples:
    """Each mark with its collar, and then each phoneme's highest stray peaks."""
    collar = settings.front_end.frames_in(settings.collar_ms)
    wanted = speech.units < speech.keywords
    strays = [own.strays[: settings.mined * max(len(own.tokens), _FEW_MARKS)] for own in judged]
    marks = np.c_[speech.starts[wanted] - collar, speech.stops[wanted] + collar]
    starts, stops = np.concatenate([marks, *strays]).T
    owners = np.r_[speech.units[wanted], np.repeat(range(len(strays)), list(map(len, strays)))]
    blocks = Blocks(speech.stretches(starts - 2, stops + 1), owners)
    return mce.Examples(blocks, (np.arange(len(owners)) < len(marks)).astype(int))


def _corrected(thresholds: Floats, judged: list[_Judged], settings: PhonemeSettings) -> Floats:
    """Thresholds drawn together and moved as one, by as much as suits held-out audio.

    A model is surer of its own training audio, and surest of the rare phonemes in it.
    """
    options, mspe = [], settings.mspe
    for kept in 1, 0.5, 0:
        own = kept * thresholds + (1 - kept) * thresholds.mean()
        tokens = np.concatenate([j.tokens - h for j, h in zip(judged, own, strict=True)])
        alarms = np.concatenate([j.false_alarms - h for j, h in zip(judged, own, strict=True)])
        shift = _least_errors(tokens, alarms, settings)
        cost = mspe.miss.weight * np.sum(tokens < shift)
        options.append((cost + mspe.false_alarm.weight * np.sum(alarms >= shift), own + shift))
    return min(options, key=lambda option: option[0])[1]


def fit_start(speech: MarkedSpeech, settings: PhonemeSettings, seed: int) -> Keywords:
    """The conventional model, before MSPE: a chain of `parts` states for each phoneme."""
    parts, longest, stays = settings.parts, settings.longest_stay, []
    for keyword in range(speech.keywords):
        usual = np.median((speech.stops - speech.starts)[speech.units == keyword]) / parts
        stays.append(even_stays(parts, usual.clip(1, longest), longest, settings.stiffness))
    scorer = KINDS[settings.model].fit(speech, parts, getattr(settings, settings.model), seed)
    chains, gap = np.arange(speech.keywords + 1), settings.front_end.frames_in(settings.gap_ms)
    return Keywords(scorer, parts * chains, chains[:-1], np.concatenate(stays), gap)


def train_phonemes(
    speech: MarkedSpeech,
    held_out: MarkedSpeech | None,
    settings: PhonemeSettings,
    *,
    start: Keywords | None = None,
    seed: int = 0,
) -> tuple[Keywords, Floats, list[Calibration]]:
    """Models, their thresholds, and how they did on `held_out`.

    Thresholds descend with the models, and end at the exact minimum of the count that the loss
    smooths. Then `held_out` corrects them.
    """
    keywords = start or fit_start(speech, settings, seed)

    def best(judged: list[_Judged]) -> Floats:
        return np.array([_least_errors(own.tokens, own.false_alarms, settings) for own in judged])

    def mine(now: Keywords, done: int) -> tuple[mce.Examples, Floats]:
        judged = _judge(now, speech, settings)
        # A poor model errs least by never firing, and at that threshold it would learn nothing.
        early = done + 1 <= _EVEN_SHARE * settings.rounds
        thresholds = np.array(list(map(_even_errors, judged))) if early else best(judged)
        return _examples(judged, speech, settings), thresholds

    # With ξ infinite, a block scores what the detector does, so their thresholds are the same.
    model = BlockSpotter(keywords, np.zeros(keywords.count), np.inf)
    keywords = descend(model, mine, settings.mspe, settings.descent, settings.rounds, seed).keywords
    thresholds = best(_judge(keywords, speech, settings))
    if held_out is None:
        return keywords, thresholds, []
    judged = _judge(keywords, held_out, settings)
    if min(len(own.false_alarms) for own in judged) < LEAST_PEAKS:
        raise SpeechMCEError("Too little audio is held out to test the thresholds. Mark more.")
    thresholds = _corrected(thresholds, judged, settings)
    hours = len(held_out.frames) * settings.front_end.frame_seconds / 3600
    calibrations = [Calibration.of(own.false_alarms, hours, own.tokens) for own in judged]
    return keywords, thresholds, calibrations
