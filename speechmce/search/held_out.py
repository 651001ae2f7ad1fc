"""Searching aligned speech for a sample of its own words: to train by MSPE, and to calibrate."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from speechmce import mce
from speechmce.archive.phone_network import EDGE, HEADS, LEAST_MARGIN
from speechmce.arrays import Floats, Ints, slices
from speechmce.features.blocks import input_blocks
from speechmce.features.extractor import extract
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.jobs import cores, each
from speechmce.search.budgets import (
    PHONEME,
    Confusability,
    Pools,
    as_text,
    confusability_of,
    occurrences,
    pool_of,
)
from speechmce.search.network_training import phones_in_context
from speechmce.search.phone_models import WAIT_MS, PhoneModel, Query, phone_strings
from speechmce.sequences import Sequences
from speechmce.spotting.calibration import LEAST_PEAKS
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.mspe import MSPE, Blocks, BlockSpotter, descend
from speechmce.spotting.search import find_peaks

_MARGIN_SECONDS = 0.3  # Read on each side of an utterance's words.
_BLOCK_FRAMES = 30_000
_KEPT_PEAKS, _HITS_A_WORD = 1500, 3
_MOST_SEARCHES = 4  # At once. Each has its own keywords, but scores the frames again.
_LONGEST_PHRASE = 3  # Words.
_TOP = 3  # A keyword's highest false alarms, whose mean its confusability should predict.
_MINED, _SPARE_FRAMES, _XI = 6, 2, 8.0
_DESCENT, _ROUNDS = mce.Descent(epochs=3, batch=256, step=0.02, adaptive=True), 2


class Speech(NamedTuple):
    """Utterances end to end.

    text: `as_text` of their phones, with `EDGE` around each word.
    spans: the first frame and the stop of each character of the text.
    """

    frames: Floats
    text: str
    spans: Ints
    hours: float


class KeywordPeaks(NamedTuple):
    """One keyword's peaks, best first. Spans are rows of a first frame and a stop."""

    hits: Floats
    occurrences: Ints
    false_alarms: Floats
    false_spans: Ints


def _utterance(model: PhoneModel, marks: Alignment) -> tuple[Floats, list[int], Floats]:
    front_end, (length, rate) = model.front_end, audio_size(marks.file)
    start = max(0, round((marks.words[0].start - _MARGIN_SECONDS) * rate))
    stop = min(length, round((marks.words[-1].end + _MARGIN_SECONDS) * rate))
    clip = Clip(marks.file, start=start, stop=stop)
    blocks, rates = zip(*input_blocks(clip, front_end, 60), strict=True)
    frames = extract(np.concatenate(blocks), rates[0], front_end)
    classes, times = [], []
    in_context = phones_in_context(marks, model.vocabulary.phones).tolist()
    for mark, (_, phone, after) in zip(marks.phones, in_context, strict=True):
        classes += [phone, EDGE][: 1 + (after == EDGE)]
        times += [(mark.start, mark.end), (mark.end, mark.end)][: 1 + (after == EDGE)]
    spans = (np.array(times) - start / rate) / front_end.frame_seconds
    return frames, classes, spans.clip(0, len(frames))


def read_speech(model: PhoneModel, utterances: Sequence[Alignment], jobs: int | None) -> Speech:
    spoken = [marks for marks in utterances if marks.phones]
    frames, classes, spans = zip(*each(partial(_utterance, model), spoken, jobs), strict=True)
    firsts = np.cumsum([0, *map(len, frames)])
    rows = np.vstack([(0, 0), *(own + first for own, first in zip(spans, firsts, strict=False))])
    text = as_text([EDGE, *(phone for own in classes for phone in own)])
    hours = firsts[-1] * model.front_end.frame_seconds / 3600
    return Speech(np.concatenate(frames), text, np.rint(rows).astype(int), float(hours))


def confusions(speech: Speech) -> Floats:
    """For `Confusability`, from speech whose frames are a phone network's margins."""
    text = np.pad([ord(phone) for phone in speech.text], 1)
    margins = speech.frames.reshape(len(speech.frames), HEADS, -1)
    said = np.zeros((len(margins), HEADS), int)
    for place in np.flatnonzero(text[1:-1]):
        said[slice(*speech.spans[place])] = text[place : place + HEADS]
    classes = margins.shape[2]
    means = np.full((HEADS, classes, classes), LEAST_MARGIN) * (1 - np.eye(classes))
    for head in range(HEADS):
        for phone in np.unique(said[:, head]):
            means[head, phone] = margins[said[:, head] == phone, head].mean(axis=0)
    return (means - means.max(axis=2, keepdims=True)).astype(np.float32)


def sample_queries(
    model: PhoneModel, utterances: Sequence[Alignment], most: int, seed: int
) -> list[Query]:
    """Up to `most` of the words of each length. Phrases fill the lengths that words do not."""
    vocabulary, random = model.vocabulary, np.random.default_rng(seed)
    pools: dict[tuple[int, int], list[Query]] = {}
    sentences = [[word.label for word in marks.words] for marks in utterances]
    for size in range(1, 1 + _LONGEST_PHRASE):
        phrases = sorted({
            tuple(words[n : n + size]) for words in sentences for n in range(len(words) - size + 1)
        })  # fmt: skip
        for number in random.permutation(len(phrases))[: 100 * most]:
            ways = [vocabulary.pronunciations(word) for word in phrases[number]]
            if all(ways):
                query = Query([[own[0] for own in ways]] if size > 1 else [[w] for w in ways[0]])
                pool = pools.setdefault(pool_of(query, model), [])
                pool += [query][: most - len(pool)]
    return [query for pool in sorted(pools) for query in pools[pool]]


def _spans(speech: Speech, strings: list[list[int]]) -> Ints:
    places = np.array(occurrences(speech.text, strings), int).reshape(-1, 2)
    return np.column_stack([speech.spans[places[:, 0], 0], speech.spans[places[:, 1] - 1, 1]])


def search_for(
    model: PhoneModel, keywords: Keywords, queries: Sequence[Query], speech: Speech
) -> Iterator[KeywordPeaks]:
    """A peak is a false alarm unless it overlaps the keyword's phones, even in a longer word."""
    blocks = (speech.frames[rows] for rows in slices(len(speech.frames), _BLOCK_FRAMES))
    peaks = find_peaks(keywords, blocks, model.front_end.frames_in(WAIT_MS))
    order = np.argsort(peaks.keywords, kind="stable")
    owned = np.split(order, np.searchsorted(peaks.keywords[order], range(1, len(queries))))
    for query, own in zip(queries, owned, strict=True):
        scores, starts, stops = peaks.scores[own], peaks.starts[own], peaks.stops[own]
        strings = phone_strings(query, model.vocabulary)
        said = _spans(speech, strings)
        begun = np.searchsorted(np.sort(said[:, 0]), stops)
        ended = np.searchsorted(np.sort(said[:, 1]), starts, side="right")
        false = np.flatnonzero(begun <= ended)
        false = false[np.argsort(-scores[false])[:_KEPT_PEAKS]]
        if query.bounded:
            said = _spans(speech, [[EDGE, *string, EDGE] for string in strings])
        # Peaks come in order of time, so those that overlap an occurrence are neighbours.
        firsts = np.searchsorted(stops, said[:, 0], side="right")
        lasts = np.searchsorted(np.maximum.accumulate(starts), said[:, 1])
        lowest = scores.min(initial=0)
        hits = [scores[a:b].max(initial=lowest) for a, b in zip(firsts, lasts, strict=True)]
        yield KeywordPeaks(np.array(hits), said, scores[false], np.c_[starts, stops][false])


def train_gains(model: PhoneModel, queries: Sequence[Query], speech: Speech, seed: int) -> Floats:
    """MSPE on the sampled keywords, against their false alarms. All keywords share the result."""

    def mine(keywords: Keywords, _: int) -> tuple[mce.Examples, Floats]:
        found = list(search_for(model, keywords, queries, speech))
        rows = [
            (keyword, target, start, stop)
            for keyword, own in enumerate(found)
            for target, spans in enumerate([own.false_spans, own.occurrences])
            for start, stop in spans[:_MINED].tolist()
        ]
        owners, targets, starts, stops = np.array(rows).T
        edges = zip(np.maximum(starts - 1 - _SPARE_FRAMES, 0), stops + _SPARE_FRAMES, strict=True)
        blocks = Blocks(Sequences.of(speech.frames[start:stop] for start, stop in edges), owners)
        thresholds = np.array([own.false_alarms[:_TOP].mean() for own in found])
        return mce.Examples(blocks, targets), thresholds

    start = BlockSpotter(model.keywords(queries), np.zeros(len(queries)), _XI)
    return descend(start, mine, MSPE(), _DESCENT, _ROUNDS, seed).parameters()["gains"]


def _padded(rows: Sequence[Floats]) -> Floats:
    table = np.full((len(rows), max(map(len, rows))), -np.inf, np.float32)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = values
    return table


def measure_pools(
    model: PhoneModel,
    queries: Sequence[Query],
    speech: Speech,
    table: Confusability | None = None,
    jobs: int | None = 1,
) -> Pools | None:
    """For the queries and for every phoneme. None if the speech is too short to show any."""
    units = np.unique(model.vocabulary.shared)[1:].tolist() if model.vocabulary.has_phones else []
    phonemes = [Query([[[unit]]], False) for unit in units]
    queries = sorted([*queries, *phonemes], key=lambda query: pool_of(query, model))
    count = min(cores(jobs), _MOST_SEARCHES, len(queries))
    shares = [queries[first::count] for first in range(count)]

    def search(own: list[Query]) -> list[KeywordPeaks]:
        return list(search_for(model, model.keywords(own), own, speech))

    by_share = list(each(search, shares, jobs, local=True))
    found = (by_share[number % count][number // count] for number in range(len(queries)))
    trials = [
        (pool_of(query, model), confusability_of(query, model, table), own)
        for query, own in zip(queries, found, strict=True)
        if len(own.false_alarms) >= LEAST_PEAKS
    ]
    pools = {name: [trial[1:] for trial in own] for name, own in groupby(trials, lambda t: t[0])}
    if not pools:
        return None
    # One slope for all pools, by least squares within each.
    pairs = [
        np.array([(value, own.false_alarms[:_TOP].mean()) for value, own in pool])
        for name, pool in pools.items()
        if name[0] != PHONEME
    ]
    x, y = np.vstack([(0, 0), *(own - own.mean(axis=0) for own in pairs)]).T
    slope = float(x @ y / (x @ x)) if x.any() else 0.0
    false_alarms, hits = [], []
    for name, pool in pools.items():
        peaks = np.concatenate([own.false_alarms - slope * value for value, own in pool])
        false_alarms.append(-np.sort(-peaks)[:_KEPT_PEAKS])
        # A common word would outweigh the rest of its pool.
        most = None if name[0] == PHONEME else _HITS_A_WORD
        hits.append(np.concatenate([own.hits[:most] for _, own in pool]))
    hours = speech.hours * np.array([len(pool) for pool in pools.values()], float)
    return Pools(np.array(list(pools)), _padded(false_alarms), hours, _padded(hits), slope)
