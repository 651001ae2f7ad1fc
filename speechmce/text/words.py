"""The one rule for when two spellings are the same word or label.

`spelling`, `folded` and `word_key` each ignore more than the one before. `WordIndex` tries them in
that order, so that a word is looked up as written before anything is stripped from it.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SENTENCE_MARKS = frozenset({"<s>", "</s>", "<sil>"})

# Word processors put these in, and a reader cannot see them or tell them from the plain ones.
_LOOK_ALIKES = str.maketrans("\u2019\u2010\u2011", "'--", "\u00ad\u200b\u200e\u200f\u2060\ufeff")
_APOSTROPHES = str.maketrans("\u2018\u02bc", "''")
# Unicode calls these punctuation, but they are spoken, or tell "C#" from "C".
_SYMBOLS = frozenset("#%&@\\")
# Round brackets hold spoken asides too, so only the usual names of noises count in them.
_NOISE_NAMES = (
    "laugh|chuckl|giggl|cough|sigh(?:s|ing)?\\b|sneez|sniff|breath|throat|noise|pause|silence|"
    "applause|music\\b|crosstalk|inaudible|unintelligible"
)
NOISE = re.compile(
    r"\[[^\[\]]{1,80}\]|<[^<>\s][^<>]{0,80}>|\{[^{}]{1,80}\}|\+\+\w{1,80}\+\+"
    rf"|\({{1,2}}(?:\w{{1,20}} )?(?i:{_NOISE_NAMES})\w{{0,5}}(?: \w{{1,20}})?\){{1,2}}"
)
# What parts words with no space between them, strongest first. "1,000" and "-5" stay whole.
BREAKS = (
    re.compile(r"[—–―…，、。；！？]+|--+|\.\.+|(?<!\d),|,(?!\d)"),
    re.compile(r"[;!?()\"“”«»]+|(?<!\d)/|/(?!\d)|(?<=[^\W\d]{2})\.(?=[^\W\d]{2})"),
    re.compile(r"(?<=.)-|_"),
    re.compile(r"(?<!\d):|:(?!\d)"),  # Last, since it also marks a long vowel.
)
_TOKEN = re.compile(rf"(?:{NOISE.pattern}|\S)+")


def spelling(text: str) -> str:
    """One form for what looks the same on the page."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_LOOK_ALIKES))


def folded(text: str) -> str:
    """`spelling` without case. Use it for phones, whose punctuation matters, as in "a:"."""
    if text.isascii():
        return text.lower()
    # Folding leaves the dot of a Turkish capital İ behind.
    return spelling(spelling(text).casefold().replace("i\u0307", "i")).translate(_APOSTROPHES)


def is_noise(word: str) -> bool:
    """Whether `word` names a sound that is not speech, as "[laughter]" and "<noise>" do."""
    return bool(NOISE.fullmatch(word))


def tokens_of(text: str) -> list[str]:
    """What stands between spaces, as written. A noise such as "[door slams]" is one token."""
    return _TOKEN.findall(" ".join(spelling(text).split()))


def punctuation_around(token: str) -> tuple[int, int]:
    """Where `token` starts and stops without the punctuation at its ends."""
    kept = [
        place
        for place, mark in enumerate(token)
        if unicodedata.category(mark)[0] != "P" or mark in _SYMBOLS
    ]
    if not kept:
        return 0, 0
    start = kept[0]
    signed = token[start].isdigit() and token[:start] in ("-", ".")
    return 0 if signed else start, kept[-1] + 1


def split_at_noises(token: str) -> list[str]:
    return [piece for piece in re.split(f"({NOISE.pattern})", token) if piece]


@lru_cache(1 << 16)
def _parts(token: str) -> tuple[str, ...]:
    parts = []
    for piece in split_at_noises(token):
        if is_noise(piece):
            parts.append(piece)
            continue
        words = [piece]
        for pattern in BREAKS:
            words = [part for word in words for part in pattern.split(word)]
        parts += (word[slice(*punctuation_around(word))] for word in words)
    return tuple(filter(None, parts))


def plain_words(text: str, *, noises: bool = False) -> list[str]:
    """The words of `text` where there is no lexicon to consult, in their own case.

    text: a transcript or a label.
    noises: keep bracketed noises, with their brackets.

    >>> plain_words("Twenty-seven, [laughter] isn't it?")
    ['Twenty', 'seven', "isn't", 'it']
    """
    parts = (part for token in tokens_of(text) for part in _parts(token))
    return [part for part in parts if noises or not is_noise(part)]


@lru_cache(1 << 16)
def word_key(label: str) -> str:
    """What is left of a word or phrase without case, punctuation, hyphens and underscores.

    label: a word, a phrase or a class's name. One that is all punctuation is its own key.

    >>> word_key("Yes."), word_key("Hey_Jarvis!"), word_key("[Laughter],"), word_key("?")
    ('yes', 'hey jarvis', '[laughter]', '?')
    """
    return folded(" ".join(plain_words(label, noises=True) or label.split()))


class WordIndex:
    """Finds which of some known words or labels a spelling stands for.

    >>> index = WordIndex(["ka", "ka:", "YES"])
    >>> index.find("KA:"), index.find("Yes."), index.as_written("Yes."), index.find("no")
    ('ka:', 'YES', None, None)
    """

    def __init__(self, known: Iterable[str]) -> None:
        self._known = dict.fromkeys(known)
        self._by_case: dict[str, str] = {}
        self._by_key: dict[str, str] | None = None
        for word in self._known:
            # A capital may only start a sentence, so "Us" is "us" before it is "US".
            if (key := folded(word)) == word or key not in self._by_case:
                self._by_case[key] = word

    def as_written(self, word: str) -> str | None:
        """The known word with this very spelling, or else with it in another case."""
        return word if word in self._known else self._by_case.get(folded(word))

    def find(self, word: str) -> str | None:
        """`as_written`, or else the known word that has the same `word_key`."""
        if self._by_key is None:
            self._by_key = {word_key(known): known for known in reversed(self._known)}
        key = word_key(word)
        return self.as_written(word) or self._by_case.get(key) or self._by_key.get(key)
