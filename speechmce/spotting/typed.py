"""Typed search: keywords built from a transcriber's phones, with no clip of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechmce.arrays import Floats, Ints
from speechmce.config import nearest
from speechmce.decoding.search import states_of
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.features.sliding_cmvn import SlidingCMVN
from speechmce.io.lexicon import LexiconPaths
from speechmce.io.paths import PathLike
from speechmce.kernels.search import STATES
from speechmce.models import HMM
from speechmce.spotting.keywords import Keywords, duration_penalties
from speechmce.spotting.spotter import Spotter
from speechmce.text.words import spelling

_MOST_WAYS = 16  # Of saying one phrase.
_USUAL_DURATION, _LONGEST_DURATION, _DURATION_PENALTY = 3.0, 12, 0.3
_LIMIT = 20.0  # Nats, at which a frame's lag levels off.
_WAIT_MS = 300
_THRESHOLD = -2.5


@dataclass(frozen=True, eq=False)
class PhoneScorer:
    """A state scores how far its log density lags that of the best state of any phone."""

    projection: Floats
    model: HMM
    rows: Ints

    @property
    def dimensions(self) -> int:
        return len(self.projection)

    def scores(self, frames: Floats) -> Floats:
        densities = self.model.log_densities(frames @ self.projection)
        lags = densities.T[self.rows] - densities.max(axis=1)
        return lags / (1 - lags / np.float32(_LIMIT))


def _word_spellings(text: str, vocabulary: Vocabulary) -> list[list[int]]:
    words = vocabulary.words_in(text)
    if not words:
        raise SpeechMCEError(f'"{text}" has no word in it. Type a word or a phrase.')
    for word in (word for word in words if not vocabulary.pronunciations(word)):
        raise SpeechMCEError(
            f'"{word}" cannot be searched for: {vocabulary.why_not(word)}. Give a --lexicon that '
            "has it, or spell it with --phones."
        )
    ways = itertools.product(*map(vocabulary.pronunciations, words))
    return [list(itertools.chain(*way)) for way in itertools.islice(ways, _MOST_WAYS)]


def _phone_spelling(text: str, vocabulary: Vocabulary) -> list[list[int]]:
    if not vocabulary.has_phones:
        raise SpeechMCEError("The model has whole words, and no phones. Train one with --lexicon.")
    if not text.split():
        raise SpeechMCEError('A string of phones is empty. Write it like "S EH V AH N".')
    known = [vocabulary.units[unit] for unit in np.unique(vocabulary.shared)[1:]]
    # Case counts only where the model's own phones differ by it, as in SAMPA.
    folded = {phone.casefold(): phone for phone in known} | {phone: phone for phone in known}
    phones = []
    for typed in spelling(text).split():
        forms = typed, typed.casefold(), typed.casefold().rstrip("012")  # Less CMUdict's stress.
        phones += [folded[form] for form in forms if form in folded][:1] or [typed]
        if phones[-1] not in known:
            raise SpeechMCEError(f'The model has no phone "{typed}". {nearest(typed, known)}')
    query = " "  # No lexicon has this word.
    return vocabulary.extended({query: [tuple(phones)]}).pronunciations(query)


def spelled_spotter(
    model: PathLike | Transcriber,
    words: Sequence[str] = (),
    *,
    phones: Sequence[str] = (),
    lexicon: LexiconPaths | None = None,
) -> Spotter:
    """A spotter of typed `words` or phrases, and of strings of `phones` such as "S EH V AH N".

    model: one that was trained on transcripts.
    lexicon: a file of pronunciations, or several, to add to its own.
    """
    transcriber = model if isinstance(model, Transcriber) else Transcriber.load(model)
    vocabulary = transcriber.using(lexicon).vocabulary
    words, phones = ([own] if isinstance(own, str) else own for own in (words, phones))
    spellings, faults = dict[str, list[list[int]]](), list[SpeechMCEError]()
    for texts, spell in (words, _word_spellings), (phones, _phone_spelling):
        for text in texts:
            with noting(faults):
                spellings[" ".join(text.split())] = spell(text, vocabulary)
    raise_together(faults)
    if not spellings:
        raise SpeechMCEError("Say what to search for, with --word or --phones.")
    chains = [units for own in spellings.values() for units in own]
    rows = states_of(np.concatenate(chains))
    span, _, width = transcriber.projection.shape
    projection = transcriber.projection.reshape(-1, width).astype(np.float32)
    keywords = Keywords(
        PhoneScorer(projection, transcriber.model, rows),  # type: ignore[arg-type]
        STATES * np.cumsum([0, *map(len, chains)]),
        np.repeat(np.arange(len(spellings)), [len(own) for own in spellings.values()]),
        duration_penalties(len(rows), _USUAL_DURATION, _LONGEST_DURATION, _DURATION_PENALTY),
    )
    front_end = SlidingCMVN.of(transcriber.front_end, transcriber.moments, span // 2)
    thresholds = np.full(len(spellings), _THRESHOLD)
    return Spotter(front_end, keywords, list(spellings), thresholds, front_end.frames_in(_WAIT_MS))
