"""Typed search: keywords built from a transcriber's phones, with no clip of them."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from speechmce.archive.phone_network import HEADS, STORED_AS, PhoneMargins, PhoneNetwork
from speechmce.config import nearest
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.codec import from_arrays
from speechmce.io.lexicon import LexiconPaths
from speechmce.io.paths import PathLike
from speechmce.search import stored
from speechmce.search.budgets import PHONEME, Confusability, Pools, confusability_of, pool_of
from speechmce.search.front_ends import FrontEndName, uses_encoder
from speechmce.search.phone_models import WAIT_MS, HMMPhones, NetworkPhones, PhoneModel, Query
from speechmce.spotting.calibration import Calibration, check_budget
from speechmce.spotting.spotter import Spotter
from speechmce.text.words import spelling

logger = logging.getLogger(__name__)

DEFAULT_BUDGET = 1.0  # False alarms an hour.
MOST_CHARACTERS = 500  # In one keyword.
_MOST_WAYS = 16  # Of saying one phrase.
_UNCALIBRATED_THRESHOLD = -2.5


def _with_guesses(vocabulary: Vocabulary, texts: Iterable[str]) -> Vocabulary:
    words = dict.fromkeys(word for text in texts for word in vocabulary.words_in(text))
    guesses = vocabulary.guessed([word for word in words if not vocabulary.pronunciations(word)])
    for word, ways in guesses.items():
        logger.warning(
            '"%s" is not in the lexicon, so it is searched for as %s. If that is wrong, give a '
            "--lexicon or use --phones.", word, " or ".join(" ".join(way) for way in ways),
        )  # fmt: skip
    return vocabulary.extended(guesses) if guesses else vocabulary


def _word_query(text: str, vocabulary: Vocabulary) -> Query:
    words = vocabulary.words_in(text)
    if not words:
        raise SpeechMCEError(f'"{text}" has no word in it. Type a word or a phrase.')
    for word in (word for word in words if not vocabulary.pronunciations(word)):
        raise SpeechMCEError(
            f'"{word}" cannot be searched for: {vocabulary.why_not(word)}. Give a --lexicon that '
            "has it, or spell it with --phones."
        )
    ways = itertools.product(*map(vocabulary.pronunciations, words))
    return Query(list(itertools.islice(ways, _MOST_WAYS)))


def _phone_query(text: str, vocabulary: Vocabulary) -> Query:
    if not vocabulary.has_phones:
        raise SpeechMCEError("The model has whole words, and no phones. Train one with --lexicon.")
    if not text.split():
        raise SpeechMCEError('A string of phones is empty. Write it like "S EH V AH N".')
    known = vocabulary.phones[1:]
    # Case counts only where the model's own phones differ by it, as in SAMPA.
    folded = {phone.casefold(): phone for phone in known} | {phone: phone for phone in known}
    phones = []
    for typed in spelling(text).split():
        forms = typed, typed.casefold(), typed.casefold().rstrip("012")  # Less CMUdict's stress.
        phones += [folded[form] for form in forms if form in folded][:1] or [typed]
        if phones[-1] not in known:
            raise SpeechMCEError(f'The model has no phone "{typed}". {nearest(typed, known)}')
    if len(phones) == 1:
        return Query([[[vocabulary.numbers[phones[0]]]]], bounded=False)
    alone = Vocabulary({"phones": [tuple(phones)]}, vocabulary.units)
    return Query([alone.pronunciations("phones")], bounded=False)


def _queries(
    vocabulary: Vocabulary, words: Sequence[str], phones: Sequence[str]
) -> dict[str, Query]:
    for text in (text for text in (*words, *phones) if len(text) > MOST_CHARACTERS):
        raise SpeechMCEError(
            f'"{text[:40]}..." is over the limit of {MOST_CHARACTERS} characters. Shorten it.'
        )
    vocabulary = _with_guesses(vocabulary, words)
    queries, faults = dict[str, Query](), list[SpeechMCEError]()
    for texts, read in (words, _word_query), (phones, _phone_query):
        for text in texts:
            with noting(faults):
                label, query = " ".join(text.split()), read(text, vocabulary)
                if queries.setdefault(label, query) != query:
                    raise SpeechMCEError(
                        f'"{label}" is given both as a word and as phones, and the results could '
                        "not be told apart. Search for one at a time."
                    )
    raise_together(faults)
    if not queries:
        raise SpeechMCEError("Say what to search for, with --word or --phones.")
    return queries


def _phone_model(
    transcriber: Transcriber, name: object, front_end: str | None, encoder: PathLike | None
) -> PhoneModel:
    has_network = stored.has(transcriber.extras, STORED_AS)
    if not uses_encoder(front_end or ("encoder" if has_network else "mfcc"), encoder):
        return HMMPhones(transcriber)
    if not has_network:
        raise SpeechMCEError(
            f"{name} has no phone network for the encoder. Leave out --front-end, or use english."
        )
    with stored.checking(name):
        network = PhoneNetwork.from_arrays(transcriber.extras)
        gains = transcriber.extras[stored.GAINS]
        classes = len(transcriber.vocabulary.phones)
        if network.classes != classes or gains.shape != (HEADS * classes,):
            raise ValueError("its network has other phones")
    return NetworkPhones(PhoneMargins.of(network, encoder), transcriber.vocabulary, gains)


def _calibrations(
    model: PhoneModel, transcriber: Transcriber, queries: Iterable[Query]
) -> list[Calibration | None]:
    extras, table = transcriber.extras, None
    if not stored.has(extras, stored.POOLS[model.name]):
        return [None for _ in queries]
    pools = from_arrays(Pools, extras, stored.POOLS[model.name])
    if model.name == "encoder":
        text = extras[stored.CONFUSABILITY + "text"].astype(int)
        table = from_arrays(Confusability, extras, stored.CONFUSABILITY, text=text)
    return [
        pools.calibration(pool_of(query, model), confusability_of(query, model, table))
        for query in queries
    ]


def _fewest_errors(calibration: Calibration) -> float:
    """The threshold with the fewest misses plus false alarms on the held-out speech."""
    hits = np.sort(calibration.clips)
    if len(hits) == 0:
        return calibration.threshold(DEFAULT_BUDGET)
    false_alarms = np.searchsorted(-calibration.false_alarms, -hits, side="right")
    return float(hits[(np.searchsorted(hits, hits) + false_alarms).argmin()])


def _within_budget(label: str, calibration: Calibration, budget: float) -> float:
    threshold = calibration.threshold(budget)
    if calibration.hours * budget < 1:
        logger.warning(
            'The threshold of "%s" is extrapolated: the model has a record of only %.2g hours of '
            "speech without such a keyword.", label, calibration.hours,
        )  # fmt: skip
    if len(calibration.clips) and (missed := np.mean(calibration.clips < threshold)) > 0.5:
        logger.warning(
            'At %g false alarms an hour, expect "%s" to be missed about %.0f%% of the time. Raise '
            "--fa-per-hour, list near misses with --top, or search for a longer phrase.",
            budget, label, 100 * missed,
        )  # fmt: skip
    return threshold


def spelled_spotter(
    model: PathLike | Transcriber,
    words: Sequence[str] = (),
    *,
    phones: Sequence[str] = (),
    lexicon: LexiconPaths | None = None,
    fa_per_hour: float | None = None,
    front_end: FrontEndName | None = None,
    encoder: PathLike | None = None,
) -> Spotter:
    """A spotter of typed keywords.

    Args:
        model: "english", or a model that was trained on transcripts.
        words: Words or phrases. The pronunciation of one that the lexicon lacks is guessed.
        phones: Strings of phones, such as "S EH V AH N", or single phonemes.
        lexicon: A file of pronunciations, or several, to add to the model's own.
        fa_per_hour: The budget of false alarms for each keyword. The default is 1, except that a
            single phoneme gets the threshold with the fewest misses plus false alarms.
        front_end: "mfcc" searches by the model's HMMs, which need no download. The default is
            "encoder" if the model has a phone network, as "english" has.
        encoder: A folder with whisper-tiny's weights, in place of the copy from the hub.

    Example:
        >>> spotter = spelled_spotter("english", phones=["S EH V AH N"], front_end="mfcc")
        >>> spotter.labels, spotter.fa_per_hour
        (['S EH V AH N'], 1.0)
    """
    if fa_per_hour is not None:
        check_budget(fa_per_hour)
    name = "The model" if isinstance(model, Transcriber) else model
    load = partial(Transcriber.load, dictionary=bool(words))  # Phones need no dictionary.
    transcriber = model if isinstance(model, Transcriber) else load(model)
    words, phones = ([own] if isinstance(own, str) else own for own in (words, phones))
    queries = _queries(transcriber.using(lexicon).vocabulary, words, phones)
    phone_model = _phone_model(transcriber, name, front_end, encoder)
    with stored.checking(name):
        calibrations = _calibrations(phone_model, transcriber, queries.values())

    thresholds, budget = [], fa_per_hour or DEFAULT_BUDGET
    for (label, query), calibration in zip(queries.items(), calibrations, strict=True):
        if calibration is None and fa_per_hour:
            raise SpeechMCEError(
                f'{name} has no record of false alarms for a keyword like "{label}", so it cannot '
                "keep to a budget. Train it again with this release, or leave out --fa-per-hour."
            )
        if calibration is None:
            thresholds.append(_UNCALIBRATED_THRESHOLD)
        elif fa_per_hour is None and pool_of(query, phone_model)[0] == PHONEME:
            thresholds.append(_fewest_errors(calibration))
        else:
            thresholds.append(_within_budget(label, calibration, budget))
    measured = [own for own in calibrations if own is not None]
    return Spotter(
        phone_model.front_end,
        phone_model.keywords(list(queries.values())),
        list(queries),
        np.array(thresholds),
        phone_model.front_end.frames_in(WAIT_MS),
        calibrations=measured if len(measured) == len(queries) else (),
        fa_per_hour=budget if len(measured) == len(queries) else None,
    )
