"""Maximum-likelihood training from transcripts alone: align, re-estimate, and repeat.

A stretch of frames that is aligned with a unit is a token of that unit, so the estimation is the
one that isolated words use.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import Count, NonNegative, Settings, Whole
from speechmce.decoding.search import UnitPath, force_align, searchable
from speechmce.decoding.vocabulary import SILENCE, Vocabulary, own_unit
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.clips import Clip
from speechmce.io.lexicon import Lexicon
from speechmce.jobs import chunks, each
from speechmce.kernels.search import STATES
from speechmce.mce import Examples
from speechmce.models import HMM, HMMSettings, fit_hmm
from speechmce.models.hmm_training import baum_welch, grow_mixtures, initial_hmm, loud_span
from speechmce.sequences import Sequences

logger = logging.getLogger(__name__)

_UTTERANCES_A_JOB = 32
_FRAMES_A_PART = 7
_WORD_SHARE = 3
_SHORT_PERCENTILE = 10


class UnitSettings(Settings, frozen=True):
    """How the units' HMMs are fitted.

    rounds: of alignment with one Gaussian a state. Each doubling of the mixtures gets three more.
    own_phones: a pronunciation that is said this often gets phones of its own. 0 is never.
    smoothing: see `HMMSettings`.
    """

    gaussians: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4
    rounds: Count = 10
    own_phones: Whole = 4
    smoothing: NonNegative = 50.0


def _even_path(frames: Floats, transcript: str, vocabulary: Vocabulary) -> UnitPath:
    """The flat start: the units share the loud frames, and silence has the ends."""
    words = [vocabulary.spellings(word)[0] for word in transcript.split()]
    inner = [unit for word in words for unit in word]
    # Phones are drawn out in short words.
    shares = np.cumsum([0] + [1 + _WORD_SHARE / len(word) for word in words for _ in word])
    begin, end = np.clip(loud_span(frames), 1, max(1, len(frames) - 1))
    bounds = (begin + (end - begin) * shares / shares[-1]).astype(np.int64)
    units, bounds = np.array([SILENCE, *inner, SILENCE]), np.r_[0, bounds, len(frames)]
    return UnitPath(0.0, units, bounds, np.zeros(len(bounds)), [])


def _segments(
    utterances: Sequences, paths: Sequence[UnitPath | None], vocabulary: Vocabulary
) -> Examples:
    """Every aligned unit as a token.

    A word's own phone is also a token of the shared one, which other words fall back on.
    """
    parts = []
    for start, path in zip(utterances.starts, paths, strict=True):
        if path is not None:
            own = vocabulary.shared[path.units] != path.units
            parts.append(
                np.array([start + path.bounds[:-1], np.diff(path.bounds), path.units])[:, own]
            )
            path = path.in_phones(vocabulary)
            parts.append(np.array([start + path.bounds[:-1], np.diff(path.bounds), path.units]))
    starts, lengths, units = np.hstack(parts)
    return Examples(Sequences(utterances.frames, starts, lengths), units)[lengths > 0]


def _with_every_unit(segments: Examples, count: int) -> Examples:
    """A unit that no frame was aligned with borrows the longest segment, so that it has a start."""
    absent = np.setdiff1d(np.arange(count), segments.targets)
    picks = np.append(np.arange(len(segments)), [segments.patterns.lengths.argmax()] * len(absent))
    return Examples(segments.patterns[picks.astype(np.int64)], np.append(segments.targets, absent))


def _own_phones(
    vocabulary: Vocabulary, paths: Sequence[UnitPath | None], least: int
) -> tuple[Vocabulary, list[UnitPath | None]]:
    """Give the common pronunciations units of their own, and respell the paths in them.

    A phone gets as many parts as its usual length warrants and its shortest tokens can fill.
    """

    def said(path: UnitPath) -> Iterator[tuple[int, tuple[str, int, int, str]]]:
        for word, first, last in path.spans:
            head = vocabulary.headword(word) or ""
            phones = tuple(vocabulary.units[unit] for unit in path.units[first : last + 1])
            variant = vocabulary.lexicon[head].index(phones)
            yield from ((first + i, (head, variant, i, phone)) for i, phone in enumerate(phones))

    lengths = defaultdict(list)
    for path in filter(None, paths):
        for i, key in said(path):
            lengths[key].append(path.bounds[i + 1] - path.bounds[i])
    names, own = list(vocabulary.units), {}
    for key, frames in sorted(lengths.items()):
        if len(frames) >= least:
            short, usual = np.percentile(frames, [_SHORT_PERCENTILE, 50])
            parts = max(1, int(min(short / STATES, usual / _FRAMES_A_PART + 0.5)))
            own[key] = np.arange(len(names), len(names) + parts)
            names += [own_unit(*key, part) for part in range(parts)]

    def respelled(path: UnitPath) -> UnitPath:
        pieces = list(path.units[:, None])
        for i, key in said(path):
            pieces[i] = own.get(key, pieces[i])
        places = np.concatenate([i + np.arange(len(p)) / len(p) for i, p in enumerate(pieces)])
        starts = np.interp(places, np.arange(len(path.bounds)), path.bounds).astype(np.int64)
        bounds = np.append(starts, path.bounds[-1])
        return UnitPath(0.0, np.concatenate(pieces), bounds, np.zeros(len(bounds)), [])

    return replace(vocabulary, units=names), [path and respelled(path) for path in paths]


class _Corpus:
    """The training utterances, and why some could not be aligned in the latest round."""

    def __init__(self, utterances: Sequences, clips: Sequence[Clip], jobs: int | None) -> None:
        self.utterances, self.pairs = utterances, list(zip(clips, utterances, strict=True))
        self.jobs = jobs
        self.faults: dict[Clip, SpeechMCEError] = {}

    def align(self, model: HMM, vocabulary: Vocabulary) -> list[UnitPath | None]:
        def work(pairs: Sequence[tuple[Clip, Floats]]) -> list[UnitPath | None]:
            paths: list[UnitPath | None] = []
            for clip, frames in pairs:
                try:
                    paths.append(force_align(model, vocabulary, clip, frames))
                except SpeechMCEError as fault:
                    self.faults[clip] = fault
                    paths.append(None)
            return paths

        self.faults.clear()
        batches = each(work, chunks(self.pairs, _UTTERANCES_A_JOB), self.jobs)
        paths = [path for batch in batches for path in batch]
        if not any(paths):
            raise_together(sorted(self.faults.values(), key=str))
        return paths


def fit_units(
    utterances: Sequences,
    clips: Sequence[Clip],
    lexicon: Lexicon,
    settings: UnitSettings,
    *,
    has_phones: bool = True,
    jobs: int | None = None,
) -> tuple[HMM, Vocabulary, list[SpeechMCEError]]:
    """HMMs for the phones of the transcripts, and the utterances that were left out, with causes.

    `clips` has an entry for each utterance, so an augmented clip is listed more than once.
    """
    vocabulary = Vocabulary.for_transcripts(lexicon, clips, has_phones)
    raise_together(vocabulary.missing_words(clips))
    corpus, shape = (
        _Corpus(utterances, clips, jobs),
        HMMSettings(STATES, 1, smoothing=settings.smoothing),
    )

    def realigned(model: HMM, rounds: int) -> HMM:
        for _ in range(rounds):
            found = _segments(utterances, corpus.align(model, vocabulary), vocabulary)
            model, total = baum_welch(
                replace(model, xi=1.0), found.patterns, found.targets, shape.smoothing
            )
            model = searchable(model)
            logger.debug("Log-likelihood a frame: %.3f", total / found.patterns.lengths.sum())
        return model

    flat = _segments(
        utterances, [_even_path(f, clip.label, vocabulary) for clip, f in corpus.pairs], vocabulary
    )
    flat = _with_every_unit(flat, len(vocabulary.units))
    model = realigned(searchable(initial_hmm(flat.patterns, flat.targets, shape)), settings.rounds)
    if settings.own_phones:
        least = settings.own_phones * len(clips) // len(set(clips))
        vocabulary, paths = _own_phones(vocabulary, corpus.align(model, vocabulary), least)
        found = _segments(utterances, paths, vocabulary)
        found = _with_every_unit(found, len(vocabulary.units))
        model = realigned(searchable(fit_hmm(found.patterns, found.targets, shape)), 2)
    while (gaussians := model.means.shape[1]) < settings.gaussians:
        model = realigned(grow_mixtures(model, min(2 * gaussians, settings.gaussians)), 3)
    return model, vocabulary, sorted(corpus.faults.values(), key=str)
