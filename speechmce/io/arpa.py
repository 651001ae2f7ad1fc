"""Unigram and bigram language models in the ARPA format."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from speechmce.errors import SpeechMCEError
from speechmce.io.text import read_text
from speechmce.text.words import spelling

START, END = "<s>", "</s>"
_LN10 = math.log(10)
_LOG_ZERO = -99.0  # As the format writes it, in base 10.
_ENDS = {START: START, END: END, "!enter": START, "!exit": END}  # The last two are HTK's.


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
        """Of a whole sentence. It backs off only where no bigram is listed."""
        total, history = 0.0, START
        for word in (*words, END):
            backed_off = self.backoffs.get(history, 0) + self.unigrams.get(word, -math.inf)
            total += self.bigrams.get(history, {}).get(word, backed_off)
            history = word
        return total

    def below_backoff(self, history: str) -> list[str]:
        """The words whose listed bigram after `history` scores less than backing off would."""
        backoff = self.backoffs.get(history, 0)
        return [
            word
            for word, listed in self.bigrams.get(history, {}).items()
            if listed < backoff + self.unigrams.get(word, -math.inf)
        ]


def _add_entry(model: LanguageModel, order: int, fields: list[str]) -> None:
    logs = [_LN10 * max(float(text), _LOG_ZERO) for text in (fields[0], *fields[order + 1 :])]
    words = [_ENDS.get(word.lower()) or spelling(word) for word in fields[1 : order + 1]]
    if len(words) < order or len(logs) > 2 or logs[0] > 0 or not all(map(math.isfinite, logs)):
        raise ValueError
    if order == 2:
        for word in (word for word in words if word not in model.unigrams and word not in _ENDS):
            raise SpeechMCEError(f'"{word}" is not among the 1-grams. Add it there.')
    listed = model.bigrams.setdefault(words[0], {}) if order == 2 else model.unigrams
    if listed.setdefault(words[-1], logs[0]) != logs[0]:
        raise SpeechMCEError(f'"{" ".join(words)}" has two probabilities. Keep one.')
    if order == 1 and logs[1:]:
        model.backoffs[words[0]] = logs[1]


def read_arpa(path: Path) -> LanguageModel:
    """The model in `path`. One with trigrams is refused."""
    model, order = LanguageModel({}, {}, {}), 0
    lines = [line.strip() for line in read_text(path).split("\n")]
    # Anything may come before \data\, and some toolkits put a description of the format there.
    first = lines.index("\\data\\") if "\\data\\" in lines else len(lines)
    for number, line in enumerate(lines[first:], first + 1):
        if heading := re.fullmatch(r"\\(\d{1,3})-grams:", line):
            order = int(heading[1])
        elif line == "\\end\\" and model.unigrams:
            model.unigrams.setdefault(END, 0.0)
            # A unigram model has no histories, whatever weights it lists for them.
            return model if order > 1 else model._replace(backoffs={})
        elif line and order > 2:
            raise SpeechMCEError(f"{path} has {order}-grams. Use a unigram or bigram model.")
        elif line and order:
            try:
                _add_entry(model, order, line.split())
            except SpeechMCEError as fault:
                raise SpeechMCEError(f"{path}, line {number}: {fault}") from None
            except ValueError:
                raise SpeechMCEError(
                    f'{path}, line {number}: "{line[:80]}" is not a {order}-gram. Write a log '
                    "probability such as -1.25, the words, and an optional back-off weight."
                ) from None
    raise SpeechMCEError(
        f"{path} is not a whole ARPA model, which runs from \\data\\ and \\1-grams: to \\end\\. "
        "Copy it again."
    )
