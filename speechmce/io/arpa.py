"""Unigram and bigram language models in the ARPA format."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError
from speechmce.io.text import read_text
from speechmce.io.transcripts import spelling

START, END = "<s>", "</s>"
_LN10 = math.log(10)


class LanguageModel(NamedTuple):
    """Natural logs of P(word), of each history's back-off weight, and of P(word | history)."""

    unigrams: dict[str, float]
    backoffs: dict[str, float]
    bigrams: dict[str, dict[str, float]]

    @classmethod
    def word_loop(cls, words: Iterable[str]) -> "LanguageModel":
        """Any word after any other, all equally likely."""
        vocabulary = sorted(set(words))
        return cls(
            dict.fromkeys(vocabulary, -math.log(max(1, len(vocabulary)))) | {END: 0.0}, {}, {}
        )

    @property
    def words(self) -> list[str]:
        """Without the marks for the ends and for an unknown word."""
        return [word for word in self.unigrams if word.lower() not in (START, END, "<unk>")]

    def log_probability(self, words: Iterable[str]) -> float:
        """As a search finds it, which backs off wherever that scores more."""
        total, history = 0.0, START
        for word in (*words, END):
            backed_off = self.backoffs.get(history, 0) + self.unigrams.get(word, -math.inf)
            total += max(backed_off, self.bigrams.get(history, {}).get(word, -math.inf))
            history = word
        return total


def _add_entry(model: LanguageModel, order: int, fields: list[str]) -> None:
    logs = [_LN10 * float(text) for text in (fields[0], *fields[order + 1 :])]
    words = [spelling(word) for word in fields[1 : order + 1]]
    if len(words) < order or len(logs) > 2 or logs[0] > 0 or not all(map(math.isfinite, logs)):
        raise ValueError
    if order == 2:
        model.bigrams.setdefault(words[0], {})[words[1]] = logs[0]
    else:
        model.unigrams[words[0]] = logs[0]
        if logs[1:]:
            model.backoffs[words[0]] = logs[1]


def read_arpa(path: Path) -> LanguageModel:
    model, order = LanguageModel({}, {}, {}), 0
    lines = [line.strip() for line in read_text(path).split("\n")]
    # Anything may come before \data\, and some toolkits put a description of the format there.
    first = lines.index("\\data\\") if "\\data\\" in lines else len(lines)
    for number, line in enumerate(lines[first:], first + 1):
        if heading := re.fullmatch(r"\\(\d{1,3})-grams:", line):
            order = int(heading[1])
            if order > 2:
                raise SpeechMCEError(f"{path} has {order}-grams. Use a unigram or bigram model.")
        elif line == "\\end\\" and model.unigrams:
            model.unigrams.setdefault(END, 0.0)
            return model
        elif line and order:
            try:
                _add_entry(model, order, line.split())
            except ValueError:
                raise SpeechMCEError(
                    f'{path}, line {number}: "{line[:80]}" is not a {order}-gram. Write a log '
                    "probability such as -1.25, the words, and an optional back-off weight."
                ) from None
    raise SpeechMCEError(
        f"{path} is not a whole ARPA model, which runs from \\data\\ and \\1-grams: to \\end\\. "
        "Copy it again."
    )
