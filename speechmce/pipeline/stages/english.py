"""The stages that train the built-in English aligner."""

import logging
import math
import shutil
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from speechmce.config import plain
from speechmce.corpora import arctic_slt, cmudict, librispeech, sphinx
from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.aligner import BOUNDARY_LAGS
from speechmce.decoding.flat_start import searchable
from speechmce.decoding.training import fit_transcriber, training_frames
from speechmce.decoding.transcriber import Transcriber
from speechmce.features import Augmentation, Extractor, extract
from speechmce.features.augment import change_speed
from speechmce.features.feature_set import FeatureSet, Token
from speechmce.features.reading import read_clip
from speechmce.io.arpa import END, LanguageModel
from speechmce.io.clips import load_clips, save_clips
from speechmce.io.lexicon import read_lexicon
from speechmce.io.marks.timelines import read_marks
from speechmce.jobs import each_reporting_faults
from speechmce.mce import MCE, Descent
from speechmce.mce.trainer import train
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.stages.strings import write_marks

logger = logging.getLogger(__name__)

_STOPS = {"P", "T", "K", "B", "D", "G"}
_MARKED_SENTENCES = 200
_SAME_BOUNDARY = 0.06  # Seconds.
_CARD = (
    "Trained on LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0) and AN4 (Carnegie "
    "Mellon University; BSD-style). It uses CMUdict (the same; BSD-style) and does not hold it. "
    "Its boundaries were corrected on CMU ARCTIC (the same; BSD-style). "
    "Its phone network also learned from CMU ARCTIC and ESC-10 (Piczak; "
    "CC BY 3.0), as heard by whisper-tiny (OpenAI; MIT), whose weights it does not hold."
)


def prepare(job: Job, corpus: Path, an4: Path | None = None, words: Path | None = None) -> None:
    """Writes the lists `train` and `test`, and `words.dic`. Alone, `corpus` is the demo."""
    if an4 is None or words is None:
        training, test = (sphinx.utterances(corpus, part) for part in ("train", "test"))
        dictionary = sphinx.etc_file(corpus, ".dic")
    else:
        training, test = librispeech.split(corpus)
        training += librispeech.further_readers(corpus) + sphinx.utterances(an4, "train")
        dictionary = cmudict.dictionary(words)
    shutil.copyfile(dictionary, job.folder / "words.dic")
    for part, clips in ("train", training), ("test", test):
        (job.folder / part).mkdir()
        save_clips(clips, job.folder / part)


def extract_varied(
    job: Job, data: Path, front_end: Extractor, speeds: tuple[float, ...], changes: Augmentation
) -> None:
    """Each utterance once, at the speeds in turn. A speaker at another speed counts as another."""
    clips = load_clips(data / "train")

    def token(number: int) -> Token:
        copy, random = number % len(speeds), np.random.default_rng([job.seed, number])
        samples = change_speed(read_clip(clips[number], front_end, math.inf), speeds[copy])
        samples = changes.apply(samples, front_end.rate, 1, random)
        return Token(extract(samples, front_end.rate, front_end), clips[number], copy)

    tokens = each_reporting_faults(token, range(len(clips)), job.jobs, "features")
    FeatureSet.of(front_end, tokens).save(job.folder)


def train_phones(job: Job, data: Path, features: Path, settings: UnitSettings) -> None:
    """The language model, which only `recognize` uses, is the training words' unigram."""
    training, lexicon = FeatureSet.load(features), read_lexicon(data / "words.dic")
    model = fit_transcriber(training, lexicon, None, settings, job.jobs)
    words = (word for clip in training.clips for word in model.vocabulary.words_in(clip.label))
    counts = Counter(head for head in map(model.vocabulary.headword, words) if head in lexicon)
    unigrams = {str(word): round(math.log(n / counts.total()), 2) for word, n in counts.items()}
    language = LanguageModel(unigrams | {END: 0.0}, {}, {})
    replace(model, language=language).save(job.folder / "final.model")


def train_phone_mce(
    job: Job, features: Path, baseline: Path, criterion: MCE, descent: Descent
) -> None:
    """Each aligned phone is a token, and its competitors are the other phones."""
    start = Transcriber.load(baseline / "final.model")
    aligned = training_frames(start, FeatureSet.load(features), job.jobs, speaker_adaptive=False)
    model, curves = train(start.model, aligned.segments(), criterion, descent, seed=job.seed)
    history = start.history | {"mce": plain([criterion, descent]), "curves": asdict(curves)}
    replace(start, model=searchable(model), history=history).save(job.folder / "final.model")


def correct_boundaries(job: Job, arctic: Path, system: Path) -> None:
    """Learn how late the model puts each kind of boundary, from the phone marks of ARCTIC's set A.

    A flat start is free to give the start of a stop's closure to the phone before it, and does.
    """
    model = Transcriber.load(system / "final.model")
    clips = [
        clip for clip in arctic_slt.utterances(arctic) if clip.path.stem.startswith("arctic_a")
    ]
    clips, lags = clips[:_MARKED_SENTENCES], defaultdict(list)

    def kind(phone: str) -> str:
        return "vowel" if phone[0] in "AEIOU" else "stop" if phone in _STOPS else "other"

    for clip, aligned in model.aligner(clips).alignments(clips, jobs=job.jobs):
        marks = read_marks(arctic / "lab" / f"{clip.path.stem}.lab")
        names = [mark.label.upper().replace("AX", "AH") for mark in marks]
        for (phone, after), (pair, mark) in product(
            pairwise(aligned.phones), zip(pairwise(names), marks, strict=False)
        ):
            same = pair == (phone.label, after.label) and phone.end == after.start
            if same and abs(phone.end - mark.end) < _SAME_BOUNDARY:
                lags[kind(phone.label), kind(after.label)].append(phone.end - mark.end)
    means = {kinds: round(float(np.mean(found)), 3) for kinds, found in lags.items()}
    logger.info("Boundaries are late by these many seconds: %s", means)
    kinds = ["silence", *map(kind, model.vocabulary.units[1:])]
    table = np.array([[means.get((first, second), 0.0) for second in kinds] for first in kinds])
    replace(model, extras={BOUNDARY_LAGS: table}).save(job.folder / "final.model")


def align_training_set(job: Job, data: Path, system: Path) -> None:
    """Writes `words.ctm`, `phones.ctm` and the list of their clips, for other models to learn."""
    clips = load_clips(data / "train")
    write_marks(job, Transcriber.load(system / "final.model"), clips, job.folder)
    save_clips(clips, job.folder)


def package(job: Job, system: Path) -> None:
    """Writes `english.model` as it ships: with no dictionary, and no path of this machine."""
    model = Transcriber.load(system / "final.model")
    history = model.history | {"dictionary": "cmudict", "credit": _CARD}
    history["left_out"] = len(history["left_out"])
    vocabulary = replace(model.vocabulary, lexicon={})
    replace(model, vocabulary=vocabulary, history=history).save(job.folder / "english.model")
