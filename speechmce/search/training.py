"""Preparing a transcriber for typed search: its budgets, and for `english` a phone network."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np

from speechmce.archive.phone_network import EDGE, PhoneMargins
from speechmce.arrays import Arrays
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.errors import until_fault
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.codec import to_arrays
from speechmce.io.outputs.alignments import Alignment
from speechmce.search import held_out, stored
from speechmce.search.budgets import Confusability, pool_of
from speechmce.search.network_training import phones_in_context
from speechmce.search.phone_models import FIRST_GAINS, HMMPhones, NetworkPhones

_NEGATIVE_SECONDS = 900
_HMM_WORDS = 25  # Of each length.


@contextmanager
def _quietly() -> Iterator[None]:
    """Training has already said all that there is to say about these recordings."""
    package = logging.getLogger("speechmce")
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def _with_parts(marks: Alignment, vocabulary: Vocabulary) -> Alignment:
    """In a model of whole words, each word's parts stand in for phones, and share its time."""
    if vocabulary.has_phones:
        return marks
    parts = []
    for word in marks.words:
        for names in vocabulary.lexicon.get(vocabulary.headword(word.label) or "", [])[:1]:
            times = pairwise(np.linspace(word.start, word.end, len(names) + 1).tolist())
            parts += [
                word._replace(label=name, start=start, end=end)
                for name, (start, end) in zip(names, times, strict=True)
            ]
    return marks._replace(phones=parts)


def fully_aligned(utterances: Iterable[Alignment], vocabulary: Vocabulary) -> list[Alignment]:
    """Those whose every word has its phones."""
    known = set(vocabulary.phones)
    return [
        marks
        for marks in utterances
        if marks.phones and not marks.flagged and all(own.label in known for own in marks.phones)
    ]


def with_budgets(
    transcriber: Transcriber, clips: Sequence[Clip], *, seed: int = 0, jobs: int | None = None
) -> Transcriber:
    """With the pooled scores of false alarms, from which typed search on cepstra sets thresholds.

    Its HMMs search a quarter of an hour of `clips` for a sample of the words in them. Nothing is
    stored if the speech is too little to tell.
    """
    if not transcriber.front_end.takes_audio:  # The measurement reads its clips as audio.
        return transcriber
    chosen, seconds = [], 0.0
    for number in np.random.default_rng(seed).permutation(len(clips)):
        if seconds < _NEGATIVE_SECONDS:
            chosen.append(clips[number])
            seconds += chosen[-1].seconds(audio_size(chosen[-1].path))
    with _quietly():
        aligned = until_fault(transcriber.aligner(chosen).align_each(chosen, jobs=jobs), [])
        speech = [_with_parts(marks, transcriber.vocabulary) for marks in aligned]
    speech = fully_aligned(speech, transcriber.vocabulary)
    model, prefix = HMMPhones(transcriber), stored.POOLS["mfcc"]
    extras = {name: own for name, own in transcriber.extras.items() if prefix not in name}
    if speech:
        queries = held_out.sample_queries(model, speech, _HMM_WORDS, seed)
        read = held_out.read_speech(model, speech, jobs)
        if pools := held_out.measure_pools(model, queries, read, jobs=jobs):
            extras |= to_arrays(pools, prefix)
    return replace(transcriber, extras=extras)


def network_extras(
    transcriber: Transcriber,
    front_end: PhoneMargins,
    training: Sequence[Alignment],
    unseen: Sequence[Alignment],
    *,
    words: int = 120,
    seed: int = 0,
    jobs: int | None = None,
) -> Arrays:
    """A phone network with its gains, and its false alarms on the speakers that are `unseen`.

    The transcripts of `training` become the everyday speech of `Confusability`. Up to so many
    `words` of each length are searched for.
    """
    vocabulary = transcriber.vocabulary
    model = NetworkPhones(front_end, vocabulary, np.repeat(FIRST_GAINS, front_end.network.classes))
    speech = held_out.read_speech(model, unseen, jobs)
    sample = held_out.sample_queries(model, unseen, words, seed)
    model = replace(model, gains=held_out.train_gains(model, sample, speech, seed))
    said = np.vstack([phones_in_context(marks, vocabulary.phones) for marks in training])
    text = np.insert(said[:, 1], 1 + np.flatnonzero(said[:, 2] == EDGE), EDGE).astype(np.uint8)
    table = Confusability(text, held_out.confusions(speech))
    strings = [word._replace(bounded=False) for word in sample if pool_of(word, model)[1] > 1]
    pools = held_out.measure_pools(model, sample + strings, speech, table)
    return {
        **front_end.network.to_arrays(),
        stored.GAINS: model.gains,
        **to_arrays(table, stored.CONFUSABILITY),
        **to_arrays(pools, stored.POOLS[model.name]),
    }
