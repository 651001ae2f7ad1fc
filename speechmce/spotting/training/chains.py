"""Training chains of vectors: an average of aligned frames, then MSPE, then one correction."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from speechmce import mce
from speechmce.arrays import Arrays, Bools, Floats, Ints
from speechmce.features.feature_set import NO_FOLD
from speechmce.jobs import each
from speechmce.mce.protocols import Gradient
from speechmce.spotting.calibration import KEPT_PEAKS, Calibration, enough_peaks
from speechmce.spotting.mspe import MSPE, Sigmoid
from speechmce.spotting.search_graph import part_weights
from speechmce.spotting.training.chain_data import Copies, NegativeFrames, best_paths, highest_peaks
from speechmce.spotting.training.chain_settings import ChainSettings
from speechmce.spotting.training.screening import Occurrence, count_occurrences

_FRAMES_A_STATE, _LEAST_STATES = 1.5, 4
_ALIGNMENTS, _ENOUGH_CLIPS = 3, 10
_THRESHOLD_RATE = 0.1
_SPOILT = 0.25  # The share of a keyword's copies that score too low to be told from speech.
_SLACK = 4  # Frames by which a match may end before or after its word does.
_POOLED = 4  # Times the false alarms of a round, which are kept for the later ones to search again.


def _unit(vectors: Floats) -> Floats:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class AlignedChain(mce.Discriminant):
    """Eq. 40 with ξ = ∞, for patterns that are the frames on a path: (states, dimensions).

    Its scores are the columns that `MSPE` takes: 0 for "absent", the measure for "present", and
    the keyword's number, here 0. `parts` is (parts, states), from `part_weights`.
    """

    vectors: Floats
    threshold: Floats
    parts: Floats

    def differentiate(self, patterns: Floats) -> tuple[Floats, Gradient]:
        by_state = patterns.transpose(1, 0, 2)
        means = self.parts @ (by_state @ self.vectors[:, :, None])[..., 0]
        scores = np.zeros((len(patterns), 3))
        scores[:, 1] = means.min(axis=0) - self.threshold

        def gradient(weights: Floats) -> Arrays:
            shares = self.parts[means.argmin(axis=0)].T * weights[:, 1].astype(patterns.dtype)
            by_threshold = -weights[:, 1].sum(keepdims=True)
            return {"vectors": (shares[:, None] @ by_state)[:, 0], "threshold": by_threshold}

        return scores, gradient

    def parameters(self) -> Arrays:
        return {"vectors": self.vectors, "threshold": self.threshold}

    def with_parameters(self, parameters: Arrays) -> Self:
        return replace(
            self, vectors=_unit(parameters["vectors"]), threshold=parameters["threshold"]
        )

    def learning_matrix(self) -> dict[str, Floats | float]:
        return {"vectors": float(len(self.vectors)), "threshold": _THRESHOLD_RATE}


def _best_in(vectors: Floats, windows: Floats, weakest: float) -> tuple[Floats, Ints]:
    """The score and the rows of the best path that ends near the end of each window."""
    count, length, width = windows.shape
    totals, paths = best_paths(vectors @ windows.reshape(-1, width).T, weakest)
    endings = totals.reshape(count, length)[:, -2 * _SLACK - 1 :]
    ends = (1 + np.arange(count)) * length - endings.shape[1] + endings.argmax(axis=1)
    return totals[ends], paths[ends]


def _aligned(vectors: Floats, windows: Floats, weakest: float, most: int | None = None) -> Floats:
    """The frames on each window's best path, or on those of the `most` best."""
    scores, rows = _best_in(vectors, windows, weakest)
    kept = slice(None) if most is None else np.argsort(-scores, kind="stable")[:most]
    return windows.reshape(-1, windows.shape[2])[rows[kept]]


class Task(NamedTuple):
    """One keyword's share of the training set.

    own: for each word, whether it is this keyword. folds: each word's fold.
    false_alarms: frames that fired a spotter wrongly.
    margin: the frames on each side of a word that its chain covers.
    """

    label: str
    own: Bools
    folds: Ints
    copies: Copies
    negatives: NegativeFrames
    false_alarms: Floats
    margin: int
    budget: float
    settings: ChainSettings
    seed: int


class Trained(NamedTuple):
    """The `calibration` has the score of each of the keyword's words that was held out."""

    vectors: Floats
    calibration: Calibration
    learned_threshold: float
    occurrences: list[Occurrence]


def _whole(task: Task) -> Bools:
    """For each copy, whether it is of this keyword and is not a half."""
    return task.own[task.copies.words] & ~task.copies.halves


def _start(task: Task) -> tuple[Floats, Floats]:
    """A window around each whole copy, and its frames on the path of their common average."""
    copies, margin, whole = task.copies, task.margin, _whole(task)
    starts, lengths = (
        copies.starts[whole] - margin,
        (copies.stops - copies.starts)[whole] + 2 * margin,
    )
    states = max(_LEAST_STATES, round(float(np.median(lengths)) / _FRAMES_A_STATE))
    even = starts[:, None] + lengths[:, None] * (np.arange(states) + 0.5) / states
    on_path = copies.frames.take(even.astype(int), axis=0, mode="clip")
    windows = copies.windows(whole, _window(states), margin + _SLACK)
    for _ in range(_ALIGNMENTS):
        on_path = _aligned(_unit(on_path.mean(axis=0)), windows, 0.0)
    return windows, on_path


def _window(states: int) -> int:
    """Frames enough for a slow match, and for the slack at its end."""
    return 2 * states + 2 * _SLACK + 1


def _around(ends: Ints, states: int) -> Ints:
    return ends[:, None] + _SLACK + np.arange(1 - _window(states), 1)


def _hard_negatives(task: Task, vectors: Floats) -> tuple[Floats, Ints]:
    """Windows on the best matches in halves, other keywords and past false alarms, with folds."""
    copies, states, most = task.copies, len(vectors), task.settings.mined
    totals, _ = best_paths(vectors @ copies.frames.T, task.settings.weakest)
    ends = highest_peaks(totals, states, len(totals))
    # A match belongs to the copy whose word's middle is nearest to its own.
    middles = (copies.starts + copies.stops) / 2
    owners = np.searchsorted((middles[1:] + middles[:-1]) / 2, ends - _FRAMES_A_STATE * states / 2)
    wrong = np.flatnonzero(copies.halves[owners] | ~task.own[copies.words[owners]])[: 2 * most]
    windows = copies.frames.take(_around(ends[wrong], states), axis=0, mode="clip")
    folds = task.folds[copies.words[owners[wrong]]]
    if len(task.false_alarms):
        totals, _ = best_paths(vectors @ task.false_alarms.T, task.settings.weakest)
        rows = _around(highest_peaks(totals, states, most), states)
        windows = np.r_[windows, task.false_alarms.take(rows, axis=0, mode="clip")]
        folds = np.r_[folds, np.full(len(rows), NO_FOLD)]
    return windows, folds


def _descend(
    vectors: Floats, windows: Sequence[Floats], hours: float, task: Task
) -> tuple[Floats, float]:
    """Rounds of MSPE on `windows`: of the keyword, and then of each kind of negative audio."""
    settings, (present, *absent) = task.settings, windows
    # The loss is the share of misses, plus the rate of false alarms over the budget times its cost.
    weight = len(present) * settings.budget_cost / (task.budget * hours)
    criterion = MSPE(Sigmoid(1.0, settings.slope), Sigmoid(weight, settings.slope))
    # From few clips, long steps would learn their speakers.
    share = min(1.0, task.own.sum() / _ENOUGH_CLIPS)
    descent = settings.descent.replace(step=settings.descent.step * share)
    model = AlignedChain(vectors, np.zeros(1), part_weights(len(vectors), settings.weakest))
    for done in range(settings.rounds):
        mined = [
            _aligned(model.vectors, w, settings.weakest, settings.mined) for w in absent if len(w)
        ]
        patterns = np.concatenate([_aligned(model.vectors, present, settings.weakest), *mined])
        targets = (np.arange(len(patterns)) < len(present)).astype(int)
        if done == 0:  # Halfway between the median keyword and the median false alarm.
            scores = model.scores(patterns)[:, 1]
            middle = (np.median(scores[targets == 1]) + np.median(scores[targets == 0])) / 2
            model = replace(model, threshold=np.array([middle]))
        examples = mce.Examples(patterns, targets)
        model, _ = mce.train(model, examples, criterion, descent, seed=task.seed + done)
    return model.vectors, float(model.threshold[0])


def _screened(
    task: Task, keyword: int, scores: Floats, paths: Ints, tokens: Floats, free: Bools
) -> tuple[Bools, list[Occurrence]]:
    """`free` without the segments that seem to hold the keyword itself, and where those are.

    `tokens` has the held-out score of each whole copy of the keyword.
    """
    negatives = task.negatives
    segments = negatives.segment_at(paths[:, len(paths.T) // 2])
    # The default sounds hold no word. Transcripts that know this one are trusted over the scores.
    doubtful = ~negatives.copies & (negatives.given | negatives.transcribed & free.all())
    plain, clips = np.flatnonzero(doubtful[segments]), tokens[task.copies.originals[_whole(task)]]
    # A word scores less within speech than alone. Only the user's audio is suspected so readily.
    least = float(np.quantile(tokens, _SPOILT))
    likely = plain[: count_occurrences(scores[plain], clips, least=least)]
    certain = plain[: count_occurrences(scores[plain], clips)]
    found = np.union1d(certain, likely[negatives.given[segments[likely]]])
    places = (negatives.place(int(first) + task.margin) for first in paths[found, 0])
    spoilt = negatives.sources[negatives.segment_at(paths[found])]
    occurrences = [Occurrence(keyword, Path(path), round(time, 2)) for path, time in places]
    return free & ~np.isin(negatives.sources, spoilt), sorted(occurrences)


def train_chain(keyword: int, task: Task, jobs: int | None = 1) -> Trained:
    """Train a chain without each fold of the negatives in turn, and average them.

    Each fold's model learns a threshold, and the audio that it has not seen is scored by its
    distance from that. Those distances, added to the mean threshold, are the calibration. The
    noisy copies count too, since noise can double the false alarms.
    """
    settings, negatives, copies = task.settings, task.negatives, task.copies
    weakest, whole = settings.weakest, _whole(task)
    windows, on_path = _start(task)
    folds, first = task.folds[copies.words[whole]], _unit(on_path.mean(axis=0))
    starts = [_unit(on_path[folds != fold].mean(axis=0)) for fold in range(settings.folds)]
    tokens = np.zeros(len(windows))
    for fold in np.unique(folds):
        tokens[folds == fold] = _best_in(starts[fold], windows[folds == fold], weakest)[0]
    free = ~negatives.say(task.label)
    scores, paths = negatives.peaks(first, free, weakest, 2 * _POOLED * settings.mined, jobs)
    free, occurrences = _screened(task, keyword, enough_peaks(scores), paths, tokens, free)
    paths = paths[free[negatives.segment_at(paths)].all(axis=1)]
    pool_folds = negatives.folds[negatives.segment_at(paths[:, -1])]
    hard, hard_folds = _hard_negatives(task, first)

    fair = free & negatives.recorded

    def without(fold: int) -> tuple[Floats, float]:
        """The hard negatives of the other folds, and the hours that they come from."""
        ends = paths[pool_folds != fold][: _POOLED * settings.mined, -1]
        hours = negatives.hours(free & (negatives.folds != fold))
        return negatives.at(_around(ends, len(first))), hours

    def fit(fold: int) -> tuple[tuple[Floats, float], Floats]:
        (pool, hours), unseen = without(fold), fair & (negatives.folds == fold)
        vectors, threshold = _descend(first, [windows, pool, hard], hours, task)
        peaks = negatives.peaks(vectors, unseen, weakest, KEPT_PEAKS)[0]
        return (vectors, threshold), peaks - threshold

    def score_clips(fold: int) -> None:
        # A model of fewer clips has other false alarms, so this one serves only to count misses.
        if (clips := (folds == fold) & copies.originals[whole]).any():
            pool, hours = without(fold)
            seen = [windows[folds != fold], pool, hard[hard_folds != fold]]
            vectors, _ = _descend(starts[fold], seen, hours, task)
            held_out[clips] = _best_in(vectors, windows[clips], weakest)[0]

    held_out = np.full(len(windows), np.nan)
    calls = [partial(work, fold) for work in (fit, score_clips) for fold in range(settings.folds)]
    done: list[Any] = list(each(operator.call, calls, jobs, local=True))
    models, alarms = zip(*done[: settings.folds], strict=True)
    vectors, learned = (np.mean(own, axis=0) for own in zip(*models, strict=True))
    peaks = enough_peaks(np.concatenate(alarms)) + learned
    calibration = Calibration.of(peaks, negatives.hours(fair), held_out[~np.isnan(held_out)])
    return Trained(_unit(vectors), calibration, float(learned), occurrences)
