"""Pronunciations for whatever a transcript holds and its lexicon lacks."""

import itertools
from collections.abc import Callable, Collection, Iterable
from functools import cache

from speechmce.text.letter_to_sound import LetterToSound, Pronunciations
from speechmce.text.readings import Reading, language_of, readings_in
from speechmce.text.words import WordIndex, is_noise

_GUESSES = 2  # For one word, by letter-to-sound.
_VARIANTS = 4  # For one reading, whose words may each have several pronunciations.
_MOST = 24


def guess_pronunciations(
    words: Iterable[str],
    lexicon: Pronunciations,
    *,
    phones: Collection[str] | None = None,
    learn: Callable[[Pronunciations], LetterToSound] = LetterToSound.learn,
) -> dict[str, list[tuple[str, ...]]]:
    """Pronunciations for each of `words` that `lexicon` lacks. One that cannot be said is left out.

    A number or an abbreviation gets those of its readings in the lexicon's language. Other words
    are read by letter-to-sound, which is learned anew in each call that needs it.

    Args:
        words: as they are written, without the punctuation around them.
        lexicon: each known word's pronunciations.
        phones: keep to these phones, such as those that a model has. A known word with no
            pronunciation in them then counts as lacking.
        learn: makes the letter-to-sound model of a lexicon, or fetches it from a cache.

    >>> lexicon = {word: [tuple(word.upper())] for word in ("one", "two", "ten", "net")}
    >>> guess_pronunciations(["10", "tent", "two", "?"], lexicon)["tent"]
    [('T', 'E', 'N', 'T')]
    """
    index, model = cache(lambda: WordIndex(lexicon)), cache(lambda: learn(lexicon))
    language = cache(lambda: language_of(index().as_written, len(lexicon)))

    def listed(word: str) -> list[tuple[str, ...]]:
        known = lexicon.get(word) or lexicon.get(index().as_written(word) or "", ())
        return [said for said in known if phones is None or all(one in phones for one in said)]

    @cache
    def of_word(word: str) -> list[tuple[str, ...]]:
        known = listed(word) or listed(word.rstrip("."))
        # CMUdict has "3-d" and "c1", which teach nothing about other digits. Tones may be digits.
        if known or (language() == "en" and any(map(str.isdigit, word))) or word.isdigit():
            return known
        return model().pronounce(word, most=_GUESSES, phones=phones)

    def of_reading(reading: Reading) -> list[tuple[str, ...]]:
        choices = itertools.islice(itertools.product(*map(of_word, reading)), _VARIANTS)
        return [tuple(itertools.chain(*choice)) for choice in choices]

    guesses = {}
    for word in dict.fromkeys(words):
        if is_noise(word) or listed(word):
            continue
        readings = readings_in(language(), word) or [(word,)]
        # Every reading's first pronunciation comes before any reading's second.
        in_turn = itertools.chain(*itertools.zip_longest(*map(of_reading, readings)))
        if found := list(dict.fromkeys(filter(None, in_turn)))[:_MOST]:
            guesses[word] = found
    return guesses
