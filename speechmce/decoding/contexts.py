"""Units for phones in their contexts, wherever there are tokens enough to train them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from speechmce.arrays import Ints
from speechmce.decoding.flat_start import Aligned
from speechmce.decoding.search import UnitPath
from speechmce.decoding.vocabulary import Vocabulary, contexts
from speechmce.kernels.search import STATES

_PART_MS = 70  # A phone gets one HMM for each such part of its usual duration.
_SHORT_PERCENTILE = 10

# A headword, its phones, and a place among them.
_Place: TypeAlias = tuple[str, tuple[str, ...], int]


def _places(path: UnitPath, vocabulary: Vocabulary) -> Iterator[tuple[int, _Place]]:
    for word, first, last in path.spans:
        head = vocabulary.headword(word) or ""
        phones = tuple(vocabulary.units[unit] for unit in path.units[first : last + 1])
        yield from ((first + i, (head, phones, i)) for i in range(len(phones)))


def _lengths(paths: Iterable[UnitPath], vocabulary: Vocabulary) -> dict[_Place, list[int]]:
    lengths = defaultdict(list)
    for path in paths:
        for i, place in _places(path, vocabulary):
            lengths[place].append(path.bounds[i + 1] - path.bounds[i])
    return lengths


def _with_context_units(
    path: UnitPath, vocabulary: Vocabulary, context_units: dict[_Place, Ints]
) -> UnitPath:
    """The parts of a phone share its frames evenly."""
    pieces = list(path.units[:, None])
    for i, place in _places(path, vocabulary):
        pieces[i] = context_units.get(place, pieces[i])
    places = np.concatenate([i + np.arange(len(p)) / len(p) for i, p in enumerate(pieces)])
    starts = np.interp(places, np.arange(len(path.bounds)), path.bounds).astype(np.int64)
    bounds = np.append(starts, path.bounds[-1])
    return UnitPath(0.0, np.concatenate(pieces), bounds, np.zeros(len(bounds)), [])


def with_contexts(
    aligned: Aligned, word_examples: int, context_examples: int, most_units: int, shift_ms: float
) -> Aligned:
    """With units for the narrowest of each phone's `contexts` that has that many tokens.

    A phone gets as many parts as its usual length warrants and its short tokens can fill.
    """
    vocabulary, paths = aligned.vocabulary, aligned.paths
    lengths, names = _lengths(paths.values(), vocabulary), list(vocabulary.units)
    context_units: dict[_Place, Ints] = {}
    for width, fewest in enumerate([word_examples, *[context_examples] * 3]):
        members = defaultdict(list)
        for place in sorted(lengths.keys() - context_units.keys()):
            members[contexts(*place)[width]].append(place)
        pooled = {name: [n for p in places for n in lengths[p]] for name, places in members.items()}
        for name, frames in sorted(pooled.items(), key=lambda item: -len(item[1])):
            if len(frames) >= fewest and len(names) < most_units:
                short, usual = np.percentile(frames, [_SHORT_PERCENTILE, 50])
                parts = max(1, int(min(short / STATES, usual * shift_ms / _PART_MS + 0.5)))
                context_units |= dict.fromkeys(
                    members[name], np.arange(len(names), len(names) + parts)
                )
                names += [f"{name} {part}" for part in range(parts)]
    outcomes = list(aligned.outcomes)
    for number, path in paths.items():
        outcomes[number] = _with_context_units(path, vocabulary, context_units)
    return replace(aligned, vocabulary=replace(vocabulary, units=names), outcomes=outcomes)
