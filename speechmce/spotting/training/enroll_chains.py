"""From clips and typed keywords to chains of vectors on an encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.corpora import voices
from speechmce.features.encoder import Encoder
from speechmce.features.feature_set import NO_FOLD
from speechmce.io.clips import Clip
from speechmce.jobs import cores, each, each_reporting_faults
from speechmce.spotting.endpoints import Word, read_word, word_span
from speechmce.spotting.search_graph import build_search
from speechmce.spotting.training import background as backgrounds
from speechmce.spotting.training.chain_data import NegativeFrames, make_copies
from speechmce.spotting.training.chain_settings import OWN_HOURS, ChainSettings
from speechmce.spotting.training.chains import Task, Trained, train_chain
from speechmce.spotting.training.word_data import clip_folds
from speechmce.spotting.vector_chains import VectorChains


class Sources(NamedTuple):
    """clips: of the keywords. typed: the labels that synthetic voices are to say as well."""

    clips: Sequence[Clip]
    typed: Sequence[str]
    labels: Sequence[str]
    negatives: Sequence[Clip]
    false_alarms: Sequence[Clip]
    corpora: Path | None


class Enrolled(NamedTuple):
    """held_out: for each keyword, the clips whose scores its calibration has."""

    keywords: VectorChains
    trained: list[Trained]
    held_out: list[list[Clip]]
    used_background: bool


def _spoken(typed: Sequence[str], seed: int) -> list[tuple[Clip, Word]]:
    spoken = []
    for text in typed:
        sayings = voices.say(text, seed=seed)
        for number, samples in enumerate(sayings):
            voice = Path(voices.VOICES[number * len(voices.VOICES) // len(sayings)]).name
            word = Word(samples, *word_span(samples, voices.RATE))
            spoken.append((Clip(Path(f"saying {number + 1} by {voice}"), text, voice), word))
    return spoken


def enroll_chains(
    sources: Sources,
    encoder: Encoder,
    settings: ChainSettings,
    budget: float,
    seed: int,
    jobs: int | None,
) -> Enrolled:
    clips, labels, variation = list(sources.clips), sources.labels, settings.variation
    words = list(
        each_reporting_faults(lambda clip: read_word(clip, encoder), clips, jobs, "reading")
    )
    for clip, word in _spoken(sources.typed, seed):
        clips.append(clip)
        words.append(word)
    keywords = np.array([labels.index(clip.label) for clip in clips])
    folds = clip_folds(clips, settings.folds)
    folds[np.bincount(keywords)[keywords] == 1] = NO_FOLD

    plenty = backgrounds.hours_of(sources.negatives) >= OWN_HOURS
    wanted = settings.background == "always" or (settings.background == "auto" and not plenty)
    default = backgrounds.default_background(encoder, sources.corpora, jobs) if wanted else None
    background = backgrounds.with_own(default, sources.negatives, encoder, variation, jobs)
    negatives = NegativeFrames(background, settings.folds, encoder.frame_seconds)
    mistakes = backgrounds.encode_false_alarms(sources.false_alarms, background, encoder, variation)
    copies = make_copies(words, keywords.tolist(), background, encoder, variation, seed, jobs)
    margin, wait = map(encoder.frames_in, (settings.margin_ms, settings.wait_ms))

    def train(keyword: int) -> Trained:
        data = keywords == keyword, folds, copies, negatives, mistakes
        task = Task(labels[keyword], *data, margin, budget, settings, seed)
        return train_chain(keyword, task, max(1, cores(jobs) // len(labels)))

    trained = list(each(train, range(len(labels)), jobs, "training", local=True))
    chains = [own.vectors for own in trained]
    graph = build_search(background.whitening, chains, settings.weakest, wait, margin)
    bounds = np.cumsum([0, *map(len, chains)])
    held_out = [
        [clips[n] for n in np.flatnonzero((keywords == keyword) & (folds != NO_FOLD))]
        for keyword in range(len(labels))
    ]
    model = VectorChains(background.whitening, np.concatenate(chains), bounds, graph)
    return Enrolled(model, trained, held_out, wanted)
