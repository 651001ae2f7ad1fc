"""Pronunciations for words that a lexicon lacks, by a model learned from that lexicon.

This is a joint-sequence model (Bisani and Ney, 2008). Expectation-maximisation pairs each letter
with the phones that it stands for, and an n-gram model of those pairs then reads new words.
"""

import unicodedata
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self, TypeAlias

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.text.kneser_ney import ngram_tree
from speechmce.text.words import folded, is_noise

Pronunciations: TypeAlias = Mapping[str, Sequence[tuple[str, ...]]]

LONGEST_WORD = 60  # Letters. Longer entries are not learned from, and longer words are not read.
_ORDER = 7
_BEAM = 30
_PASSES = 6
_SAMPLE = 12_000  # Words for expectation-maximisation. The last pass pairs them all.
_MOST_ENTRIES = 300_000
_MOST_CELLS = 20_000_000  # In the table of letters by runs of phones.
_LEAST_ODDS = 0.3  # A further pronunciation must be at least this likely, against the best.


def _letters(word: str) -> str:
    """Last first, since endings say more about the rest. Accents and Hangul are taken apart."""
    return (word.lower() if word.isascii() else unicodedata.normalize("NFD", folded(word)))[::-1]


def _starts(lengths: Ints) -> Ints:
    return np.r_[0, np.cumsum(lengths)]


def _runs(phones: Ints, kinds: int, longest: int) -> tuple[Ints, list[tuple[int, ...]]]:
    """The number of the run of each length that ends at each place, and each run's phones.

    In `phones`, a 0 comes before each pronunciation. Run 0 is empty.
    """
    chunks, runs = np.zeros((len(phones), longest + 1), np.int64), [tuple[int, ...]()]
    whole = np.ones(len(phones), bool)
    for size in range(1, longest + 1):
        whole = np.roll(whole, 1) & (phones > 0)
        keys = np.roll(chunks[:, size - 1], 1)[whole] * kinds + phones[whole]
        used = np.bincount(keys) > 0
        chunks[whole, size] = (len(runs) - 1 + np.cumsum(used))[keys]
        runs += [(*runs[key // kinds], key % kinds) for key in np.flatnonzero(used).tolist()]
    return chunks, runs


def _paired(
    letters: Ints, lengths: Ints, phones: Ints, sizes: Ints
) -> tuple[Ints, list[tuple[int, ...]]]:
    """The run of phones that each letter stands for, or -1 throughout a word that does not fit."""
    from speechmce.kernels.graphones import align_letters

    # Two phones a letter suit an alphabet. Syllabaries and Chinese characters need more.
    longest = int(np.clip(np.ceil(np.quantile(sizes / lengths, 0.98)), 2, 6))
    chunks, runs = _runs(phones, int(phones.max()) + 1, longest)
    while len(runs) * letters.max() > _MOST_CELLS and (longest := longest - 1):
        chunks, runs = _runs(phones, int(phones.max()) + 1, longest)
    # Letters start out preferring one phone each, without which a small lexicon pairs badly.
    weights = np.tile([0.3 ** abs(len(run) - 1) for run in runs], (letters.max() + 1, 1))
    sample = np.arange(len(lengths)) % -(-len(lengths) // _SAMPLE) == 0
    some = letters[np.repeat(sample, lengths)], _starts(lengths[sample])
    some_chunks = chunks[np.repeat(sample, sizes + 1)], _starts(sizes[sample] + 1)
    prior, none = weights * 1e-3, np.zeros(0, np.int64)
    for _ in range(_PASSES):
        counts = prior.copy()
        align_letters(*some, *some_chunks, weights, counts, none)
        weights = counts / counts.sum(axis=1, keepdims=True)
    best = np.full(len(letters), -1, np.int64)
    align_letters(letters, _starts(lengths), chunks, _starts(sizes + 1), weights, prior, best)
    return best, runs


@dataclass(frozen=True, eq=False)
class LetterToSound:
    """Reads words as a lexicon would, in any language and with any phones.

    graphones: each one's letter and phones, in the order of their letters. The first ends a word.
    ngrams, logs: see `kernels.graphones.search_graphones`.

    >>> words = "cat", "hat", "top", "hop", "pot", "tap"
    >>> model = LetterToSound.learn({word: [tuple(word.upper())] for word in words})
    >>> model.pronounce("Cop"), model.pronounce("dog")
    ([('C', 'O', 'P')], [])
    """

    graphones: list[tuple[str, tuple[str, ...]]]
    ngrams: Ints
    logs: Floats

    @classmethod
    def learn(cls, lexicon: Pronunciations) -> Self:
        """lexicon: each word's pronunciations. Phrases and noises in it are passed over."""
        entries = [
            (spelled, phones)
            for word, known in lexicon.items()
            if word.isalpha() or not (" " in word or is_noise(word))
            if 0 < len(spelled := _letters(word)) <= LONGEST_WORD
            for phones in known
            if 0 < len(phones) <= 2 * LONGEST_WORD
        ]
        if not entries:
            return cls([("", ())], *ngram_tree(np.zeros(2, int), 1))
        words, said = zip(*entries[:: -(-len(entries) // _MOST_ENTRIES)], strict=True)
        lengths, sizes = (np.fromiter(map(len, items), np.int64) for items in (words, said))
        codes = np.frombuffer("".join(words).encode("utf-32-le", "replace"), np.uint32)
        used = np.bincount(codes) > 0
        alphabet, letters = np.flatnonzero(used), (np.cumsum(used, dtype=np.int64) - 1)[codes]
        names = ["", *sorted(set(chain.from_iterable(said)))]
        numbers = {name: number for number, name in enumerate(names)}
        phones = np.fromiter(map(numbers.get, chain.from_iterable(map(reversed, said))), np.int64)
        best, runs = _paired(letters, lengths, np.insert(phones, _starts(sizes)[:-1], 0), sizes)
        fits = best[_starts(lengths)[:-1]] >= 0
        pairs = (letters * len(runs) + best)[best >= 0]
        used = np.bincount(pairs) > 0
        graphones = [("", tuple[str, ...]())] + [
            (chr(alphabet[pair // len(runs)]), tuple(names[n] for n in runs[pair % len(runs)]))
            for pair in np.flatnonzero(used).tolist()
        ]
        tokens = np.insert(np.cumsum(used)[pairs], _starts(lengths[fits]), 0)
        return cls(graphones, *ngram_tree(tokens, _ORDER))

    @cached_property
    def _alphabet(self) -> tuple[dict[str, int], Ints]:
        """Each letter's number, and where the graphones of each begin."""
        letters = [letter for letter, _ in self.graphones]
        firsts = [n for n, letter in enumerate(letters) if n == 0 or letter != letters[n - 1]]
        numbers = {letters[first]: number for number, first in enumerate(firsts)}
        return numbers, np.array([*firsts, len(letters)], np.int64)

    def pronounce(
        self, word: str, *, most: int = 1, phones: Collection[str] | None = None
    ) -> list[tuple[str, ...]]:
        """The likeliest pronunciations, best first. A word in letters never seen has none.

        word: in any case. Accents and punctuation that the lexicon never has are ignored.
        most: how many to give. Those that are far less likely than the best are left out.
        phones: keep to pronunciations in these phones.
        """
        from speechmce.kernels.graphones import search_graphones

        numbers, choices = self._alphabet
        letters = [
            letter
            for letter in _letters(word)
            if letter in numbers or unicodedata.category(letter)[0] not in "MP"
        ]
        if not 0 < len(letters) <= LONGEST_WORD or not numbers.keys() >= set(letters):
            return []
        spelled = np.array([*map(numbers.get, letters), 0], np.int64)
        scores, paths = np.zeros(_BEAM), np.zeros((_BEAM, len(spelled)), np.int64)
        count = search_graphones(spelled, choices, self.ngrams, self.logs, scores, paths)
        likelihoods: dict[tuple[str, ...], float] = {}
        for path, share in zip(paths[:count].tolist(), np.exp(scores - scores[0]), strict=False):
            said = tuple(chain.from_iterable(self.graphones[step][1] for step in path))[::-1]
            if said and (phones is None or all(phone in phones for phone in said)):
                likelihoods[said] = likelihoods.get(said, 0.0) + share
        ranked = sorted(likelihoods, key=likelihoods.__getitem__, reverse=True)[:most]
        least = _LEAST_ODDS * max(likelihoods.values(), default=0)
        return [said for said in ranked if likelihoods[said] >= least]


def held_out_errors(lexicon: Pronunciations, *, fold: int = 0) -> tuple[int, int]:
    """Learn from nine tenths of a lexicon's words, and count the errors on the other tenth.

    lexicon: each word's pronunciations. A guess is right if it equals any of them.
    fold: which tenth is held out, from 0 to 9, by a checksum of each word.

    >>> words = [a + b + c for a in "bdgkpt" for b in "aeiou" for c in "lmnrs"]
    >>> held_out_errors({word: [tuple(word)] for word in words})[0]
    0
    """
    held = {word for word in lexicon if zlib.crc32(folded(word).encode()) % 10 == fold}
    model = LetterToSound.learn({word: lexicon[word] for word in lexicon if word not in held})
    wrong = sum(set(model.pronounce(word)).isdisjoint(lexicon[word]) for word in held)
    return wrong, len(held)
