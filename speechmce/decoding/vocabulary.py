"""The pronunciations of words, in the units that have HMMs."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from speechmce.arrays import Bools, Ints
from speechmce.errors import SpeechMCEError
from speechmce.io.arpa import LanguageModel
from speechmce.io.clips import Clip
from speechmce.io.lexicon import Lexicon, merged
from speechmce.text.transcripts import TranscriptSplitter
from speechmce.text.words import folded, is_noise, plain_words, word_key

logger = logging.getLogger(__name__)

MOST_WORDS = 30_000  # In a language model. The search is linear in them.
SILENCE_NAME = "<sil>"
UNKNOWN_SPEECH = "spn"  # Kaldi's name for the phone of a word that cannot be pronounced.
_LISTED_WORDS = 20
_TASK_LEXICON = 1000  # Words.


def whole_words(words: Iterable[str]) -> Lexicon:
    """Each word as units that no other word shares. A longer word gets more, up to a point."""
    first_forms = {folded(word): word for word in reversed(list(words))}
    return {
        word: [tuple(f"{word}/{part}" for part in range(min(max(len(word), 3), 6)))]
        for word in sorted(first_forms.values())
    }


def contexts(word: str, phones: tuple[str, ...], place: int) -> list[str]:
    """Names for a phone in its word, between both neighbours, and beside each: narrowest first.

    A unit's name is one of these and then the number of its part. No phone has a space.
    """
    left, phone, right = ("#", *phones, "#")[place : place + 3]
    in_word = f"{word}:{'.'.join(phones)}:{place}"
    return [f"{phone} {own}" for own in (in_word, f"{left}_{right}", f"_{right}", f"{left}_")]


@dataclass(frozen=True)
class Vocabulary:
    """A lexicon, and the names of the model's units: silence, phones, and phones in context.

    guesses: the entries of the lexicon that `covering` made up.
    """

    lexicon: Lexicon
    units: Sequence[str]
    has_phones: bool = True
    guesses: Lexicon = field(default_factory=dict)
    _unit_numbers: dict[str, list[list[int]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def for_transcripts(cls, lexicon: Lexicon | None, clips: Iterable[Clip]) -> "Vocabulary":
        """With a unit for silence, and for each phone in the words of `clips`.

        With no lexicon, each word is made of units of its own.
        """
        transcripts, has_phones = dict.fromkeys(clip.label for clip in clips), lexicon is not None
        lexicon = lexicon or whole_words(word for text in transcripts for word in plain_words(text))
        splitter = TranscriptSplitter(lexicon)
        words = {word for text in transcripts for word in splitter.split(text)}
        heads = map(splitter.index.as_written, words)
        phones = {
            phone for head in heads for known in lexicon.get(head or "", []) for phone in known
        }
        return cls(lexicon, [SILENCE_NAME, *sorted(phones - {SILENCE_NAME})], has_phones)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.units)}

    @cached_property
    def _splitter(self) -> TranscriptSplitter:
        return TranscriptSplitter(self.lexicon)

    def headword(self, word: str) -> str | None:
        """The lexicon's form of `word`, whatever its case."""
        return word if word in self.lexicon else self._splitter.index.as_written(word)

    def words_in(self, transcript: str) -> list[str]:
        """The words to align or search for. Every use of a transcript goes through here.

        A noise with no usable pronunciation is left to the silence between words. Any other word
        with none is kept, for `covering` to guess.
        """
        words = self._splitter.split(transcript)
        return [word for word in words if not is_noise(word) or self.pronunciations(word)]

    @cached_property
    def punctuated_words(self) -> frozenset[str]:
        """Those that only punctuation tells from a word that sounds different, such as "ka:"."""
        marked = {word: word_key(word) for word in self.lexicon if not word.isalnum()}
        return frozenset(
            folded(word)
            for word, key in marked.items()
            if (twin := self.headword(key)) and self.lexicon[twin] != self.lexicon[word]
        )

    @cached_property
    def shared(self) -> Ints:
        """For each unit, the shared phone that it stands for."""
        return np.array([self.numbers[name.partition(" ")[0]] for name in self.units])

    @cached_property
    def phones(self) -> list[str]:
        """The names of silence and of the shared phones, in the order of their units."""
        return [self.units[unit] for unit in np.unique(self.shared)]

    @cached_property
    def has_contexts(self) -> bool:
        return any(" " in name for name in self.units)

    @cached_property
    def begins_phone(self) -> Bools:
        return np.array([" " not in name or name.endswith(" 0") for name in self.units])

    def _units_of(self, word: str, phones: tuple[str, ...], place: int) -> list[int]:
        """The parts of a phone, in the narrowest context that has units."""
        for context in contexts(word, phones, place) if self.has_contexts else ():
            names = (f"{context} {part}" for part in itertools.count())
            if own := list(itertools.takewhile(self.numbers.__contains__, names)):
                return [self.numbers[name] for name in own]
        return [self.numbers[phones[place]]]

    def pronunciations(self, word: str) -> list[list[int]]:
        """The unit numbers of each pronunciation that the model has the phones for."""
        if word not in self._unit_numbers:
            head = self.headword(word) or ""
            self._unit_numbers[word] = [
                [unit for i in range(len(phones)) for unit in self._units_of(head, phones, i)]
                for phones in self.lexicon.get(head, [])
                if all(phone in self.numbers for phone in phones)
            ]
        return self._unit_numbers[word]

    def _is_known(self, word: str) -> bool:
        listed = self.lexicon.get(self.headword(word) or "", [])
        return bool(self.pronunciations(word)) or (UNKNOWN_SPEECH,) in listed

    def guessed(self, words: Sequence[str]) -> Lexicon:
        """Pronunciations in the model's phones, for those of `words` that can be said at all."""
        if not words or not self.has_phones:
            return {}
        from speechmce.io.guesses import cached_letter_to_sound as learn
        from speechmce.text.pronunciations import guess_pronunciations

        phones = set(self.phones) - {SILENCE_NAME, UNKNOWN_SPEECH}
        return guess_pronunciations(words, self.lexicon, phones=phones, learn=learn)

    def covering(self, clips: Iterable[Clip]) -> "Vocabulary":
        """For just the words of `clips`, with a guess for each that has no usable pronunciation.

        A word that cannot even be guessed is pronounced as unknown speech.
        """
        texts = dict.fromkeys(clip.label for clip in clips)
        words = dict.fromkeys(word for text in texts for word in self.words_in(text))
        heads = {self.headword(word) or word for word in words if self._is_known(word)}
        unknown = list({folded(w): w for w in words if not self._is_known(w)}.values())
        if unusable := [f"{word}: {self.why_not(word)}" for word in unknown if self.headword(word)]:
            logger.warning(
                "The lexicon's entries for %d words cannot be used, so they are guessed:\n  %s",
                len(unusable), "\n  ".join(unusable[:_LISTED_WORDS]),
            )  # fmt: skip
        guessed = self.guessed(unknown)
        guesses = {word: guessed.get(word, [(UNKNOWN_SPEECH,)]) for word in sorted(unknown)}
        lexicon = {head: self.lexicon[head] for head in sorted(heads)} | guesses
        return replace(self, lexicon=lexicon, guesses=guesses)

    def for_training(self, clips: Sequence[Clip], *, new_phones: bool) -> "Vocabulary":
        """The whole lexicon, with the guesses for `clips`. It must have half of their words.

        new_phones: whether the model is yet to be made, so that a guess may use any phone.
        """
        words = [word for clip in clips for word in self.words_in(clip.label)]
        unknown = [word for word in words if not self._is_known(word)]
        if 2 * len(unknown) > len(words):
            commonest = Counter(unknown).most_common(_LISTED_WORDS)
            raise SpeechMCEError(
                f"{len(unknown)} of the {len(words)} words in the transcripts have no usable "
                "pronunciation. Check that the lexicon is for their language, or add to it:"
                + "".join(f"\n    {word}: {self.why_not(word)}" for word, _ in commonest)
            )
        if not unknown:
            return self
        known = self
        if new_phones:
            phones = {phone for ways in self.lexicon.values() for way in ways for phone in way}
            known = replace(self, units=[SILENCE_NAME, *sorted(phones)])
        guesses = known.covering(clips).guesses
        extended = self.extended(guesses)
        if new_phones:
            extended = Vocabulary.for_transcripts(extended.lexicon, clips)
        return replace(extended, guesses=guesses)

    def extended(self, extra: Lexicon) -> "Vocabulary":
        """With more pronunciations."""
        return replace(self, lexicon=merged(self.lexicon, extra))

    def word_loop(self, clips: Iterable[Clip]) -> LanguageModel:
        """Over a task's lexicon, or over the words of `clips` if it is a whole language's."""
        if len(self.lexicon) <= _TASK_LEXICON:
            return LanguageModel.word_loop(filter(self.pronunciations, self.lexicon))
        words = {word for clip in clips for word in self.words_in(clip.label)}
        return LanguageModel.word_loop(filter(None, map(self.headword, words)))

    def check_language(self, language: LanguageModel, source: object) -> None:
        """Refuse a language model that cannot be searched, and name its words that cannot come."""
        unsaid = [word for word in language.words if not self.pronunciations(word)]
        count = len(language.words) - len(unsaid)
        if count == 0:
            raise SpeechMCEError(
                f"{source} has no word that the model can pronounce. Add a lexicon for it."
            )
        if count > MOST_WORDS:
            raise SpeechMCEError(
                f"{source} has {count} words, and the search takes {MOST_WORDS}. "
                "Use a language model of the commonest ones."
            )
        if unsaid:
            shown = ", ".join(unsaid[:10]) + ", ..." * (len(unsaid) > 10)
            logger.warning(
                "%s has words with no pronunciation, which are left out: %s", source, shown
            )

    def why_not(self, word: str) -> str:
        """Why `word` has no pronunciation."""
        head = self.headword(word)
        if head is None:
            return "not in the lexicon" if self.has_phones else "not among the training words"
        unknown = sorted(set(self.lexicon[head][0]) - set(self.numbers))
        return f"the model has no phone {', '.join(unknown)}"
