"""The words of a transcript."""

import re
import unicodedata

_SEPARATORS = re.compile(r"[\s—–…，、。]+|--+")
_SENTENCE_MARKS = {"<s>", "</s>", "<sil>"}


def spelling(word: str) -> str:
    """One form for what looks the same on the page."""
    return unicodedata.normalize("NFC", word).replace("’", "'")


def words_of(text: str) -> list[str]:
    """The words of a transcript, without the punctuation around them."""
    words = []
    for token in _SEPARATORS.split(spelling(text)):
        marks = "".join(mark for mark in token if unicodedata.category(mark)[0] == "P")
        if token not in _SENTENCE_MARKS and token.strip(marks):
            words.append(token.strip(marks))
    return words
