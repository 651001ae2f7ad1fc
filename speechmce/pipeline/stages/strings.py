"""Stages for connected words, on a corpus in SphinxTrain's layout.

A training stage writes `final.model`, and its result on the test set.
"""

import logging
from dataclasses import replace
from pathlib import Path

from speechmce.corpora import an4, sphinx
from speechmce.decoding.acoustics import UnitSettings
from speechmce.decoding.cutting import LONGEST_UTTERANCE
from speechmce.decoding.defaults import StringSettings
from speechmce.decoding.string_mce import StringMCE
from speechmce.decoding.training import (
    fit_and_validate,
    fit_transcriber,
    refine_strings,
    validation_clips,
)
from speechmce.decoding.transcriber import Transcriber
from speechmce.features import Augmentation, Extractor
from speechmce.features.feature_set import FeatureSet
from speechmce.io.arpa import read_arpa
from speechmce.io.clips import Clip
from speechmce.io.lexicon import read_lexicon
from speechmce.io.marks.timelines import read_marks
from speechmce.io.outputs.alignments import Tier, write_alignments
from speechmce.pipeline.experiment import Experiment, Job, Output
from speechmce.pipeline.results import Result, Section, save_results
from speechmce.scoring.boundaries import boundary_agreement

logger = logging.getLogger(__name__)

_TIERS: tuple[Tier, ...] = "words", "phones"
_DIGITS = {"ZERO", "OH", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"}


def _extract(job: Job, clips: list[Clip], front_end: Extractor, more: Augmentation) -> FeatureSet:
    return FeatureSet.extract(
        clips, front_end, more, seed=job.seed, jobs=job.jobs, longest=LONGEST_UTTERANCE
    )


def extract_utterances(job: Job, corpus: Path, front_end: Extractor, augment: Augmentation) -> None:
    for part, more in ("train", augment), ("test", Augmentation()):
        (job.folder / part).mkdir()
        _extract(job, sphinx.utterances(corpus, part), front_end, more).save(job.folder / part)


def _save_and_test(job: Job, transcriber: Transcriber, features: Path) -> None:
    """Both with each speaker's utterances together, and with each on its own."""
    transcriber.save(job.folder / "final.model")
    test = FeatureSet.load(features / "test")
    together = transcriber.evaluate_features(test, job.jobs)
    strangers = replace(test, clips=[clip._replace(speaker=None) for clip in test.clips])
    digits = together.only([set(text.upper().split()) <= _DIGITS for text in together.references])
    conditions = {"digits": digits, "alone": transcriber.evaluate_features(strangers, job.jobs)}
    curves = transcriber.history.get("curves")
    result = Result.of(
        together,
        clips=test.clips,
        curves=[curves] if curves else [],
        conditions={name: own for name, own in conditions.items() if own.total},
        measures={key: getattr(transcriber, key) for key in ("language_weight", "word_penalty")},
    )
    save_results(job.folder, result)


def train_string_baseline(job: Job, corpus: Path, features: Path, settings: UnitSettings) -> None:
    """Also writes `validation.model`, which has not seen the validation speakers."""
    training = FeatureSet.load(features / "train")
    lexicon = read_lexicon(sphinx.etc_file(corpus, ".dic"))
    language = read_arpa(sphinx.etc_file(corpus, ".lm"))
    held_out = validation_clips(training, job.seed)
    baseline, validation = fit_and_validate(
        training, held_out, lexicon, language, settings, job.jobs
    )
    if validation is not None:
        validation.save(job.folder / "validation.model")
    _save_and_test(job, baseline, features)


def train_string_mce(job: Job, features: Path, baseline: Path, settings: StringMCE) -> None:
    training = FeatureSet.load(features / "train")
    start = Transcriber.load(baseline / "final.model")
    held_out = validation_clips(training, job.seed)
    validation = Transcriber.load(baseline / "validation.model") if held_out.any() else None
    refined = refine_strings(start, validation, training, held_out, settings, job.seed, job.jobs)
    _save_and_test(job, refined, features)


def _all_utterances(corpus: Path) -> list[Clip]:
    return sphinx.utterances(corpus, "train") + sphinx.utterances(corpus, "test")


def write_marks(job: Job, transcriber: Transcriber, clips: list[Clip], folder: Path) -> None:
    """Align the clips, and write `words.ctm` and `phones.ctm`."""
    alignments, files = transcriber.align(clips, jobs=job.jobs), [clip.path for clip in clips]
    for tier in _TIERS:
        write_alignments(alignments, files, "ctm", folder / f"{tier}.ctm", tier)


def compare_marks(job: Job, corpus: Path, system: Path) -> None:
    """Align the whole corpus, and measure the words against its own marks if it has any."""
    write_marks(job, Transcriber.load(system / "final.model"), _all_utterances(corpus), job.folder)
    given = corpus / "marks" / "words.ctm"
    if not given.is_file():
        save_results(job.folder)
        return
    agreement = boundary_agreement(read_marks(given), read_marks(job.folder / "words.ctm"))
    rows, total = [["Within", "Boundaries", "Total", "Share"]], agreement["boundaries"]
    for most, count in agreement["within_ms"].items():
        rows.append([f"{most} ms", str(count), str(total), f"{100 * count / max(1, total):.1f}%"])
    note = "The forced alignment of every utterance is measured against the corpus's marks."
    section = Section(title="Word boundaries", note=note, rows=rows, figures={"marks": agreement})
    save_results(job.folder, section)


def _mark_corpus(job: Job, corpus: Path) -> None:
    an4.link_recordings(job.folder, corpus)
    (job.folder / "marks").mkdir()
    logger.info("%s has no time marks, so it is aligned from its transcripts.", corpus)
    clips, settings = _all_utterances(corpus), StringSettings()
    features = _extract(job, clips, settings.front_end, settings.augmentation)
    lexicon = read_lexicon(sphinx.etc_file(corpus, ".dic"))
    aligner = fit_transcriber(features, lexicon, None, settings.units, job.jobs)
    write_marks(job, aligner, clips, job.folder / "marks")


def marked_corpus(exp: Experiment, *real: str) -> Output:
    """`exp.corpus`, with time marks. AN4 comes with none, and its folder is never written to."""
    if exp.corpus_name == "an4":
        corpus = exp.locate("an4")
        if not (corpus.folder / "marks").is_dir():
            return exp.stage("corpus", _mark_corpus, corpus)
    return exp.corpus(*real)
