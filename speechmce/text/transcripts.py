"""From a transcript as it is written to the words that a lexicon has."""

import itertools
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from speechmce.text.words import (
    BREAKS,
    SENTENCE_MARKS,
    WordIndex,
    folded,
    is_noise,
    plain_words,
    punctuation_around,
    split_at_noises,
    tokens_of,
    word_key,
)

_MOST_OWN_MARKS = 3  # Of the punctuation at each end of a token, that may belong to its word.
_SUM = re.compile(r"[$£€][\d.,]+ (thousand|million|billion|trillion)", re.IGNORECASE)


@lru_cache(1 << 16)
def _is_spoken(token: str) -> bool:
    return folded(token) not in SENTENCE_MARKS and bool(plain_words(token, noises=True))


def words_of(text: str) -> list[str]:
    """The tokens of a transcript as written, without sentence marks and lone punctuation."""
    return list(filter(_is_spoken, tokens_of(text)))


def _peeled(token: str) -> Iterator[str]:
    """`token` with less and less of the punctuation around it."""
    start, stop = punctuation_around(token)
    befores = range(min(start, _MOST_OWN_MARKS), -1, -1)
    afters = range(min(len(token) - stop, _MOST_OWN_MARKS), -1, -1)
    forms = [token[start - b : stop + a] for b, a in itertools.product(befores, afters)]
    return iter(sorted(forms, key=len, reverse=True) if stop else ())


class TranscriptSplitter:
    """Splits transcripts into words, stripping and splitting no more than a lexicon needs.

    >>> splitter = TranscriptSplitter(["ka:", "e-mail", "NEW YORK", "twenty", "two"])
    >>> splitter.split("Ka:, e-mail New York... twenty-two [cough] yaks!")
    ['Ka:', 'e-mail', 'New York', 'twenty', 'two', '[cough]', 'yaks']
    """

    def __init__(self, headwords: Collection[str]) -> None:
        self.index = WordIndex(headwords)
        self._phrases = {word_key(word): word for word in headwords if " " in word}
        self._phrase_lengths = sorted({key.count(" ") + 1 for key in self._phrases}, reverse=True)
        self._by_token: dict[str, list[str]] = {}

    def _words(self, token: str, breaks: int = 0) -> list[str]:
        if self.index.as_written(token) or is_noise(token):
            return [token]
        if len(pieces := split_at_noises(token)) > 1:
            return [word for piece in pieces for word in self._words(piece)]
        if known := next(filter(self.index.as_written, _peeled(token)), None):
            return [known]
        if breaks == len(BREAKS):
            return plain_words(token)
        pieces = list(filter(None, BREAKS[breaks].split(token)))
        return [word for piece in pieces for word in self._words(piece, breaks + 1)]

    def _with_phrases(self, words: list[str]) -> Iterator[str]:
        """The longest phrase that the lexicon has is taken for one word."""
        place = 0
        while place < len(words):
            word, used = words[place], 1
            for length in self._phrase_lengths:
                run = words[place : place + length]
                if len(run) > 1 and (known := self._phrases.get(word_key(" ".join(run)))):
                    typed = " ".join(run)
                    word, used = typed if self.index.as_written(typed) else known, len(run)
                    break
            yield word
            place += used

    def split(self, text: str) -> list[str]:
        """The words and noises of `text`, in its own case. Unknown words lose their punctuation."""
        words = []
        for token in tokens_of(text):
            if token not in self._by_token:
                found = self._words(token)
                self._by_token[token] = [one for one in found if folded(one) not in SENTENCE_MARKS]
            words += self._by_token[token]
            # The currency of "$5 million" is said last, so the two are read as one word.
            if len(words) > 1 and words[-2][0] in "$£€" and _SUM.fullmatch(" ".join(words[-2:])):
                words[-2:] = [" ".join(words[-2:])]
        return list(self._with_phrases(words)) if self._phrases else words
