"""The stages that measure the built-in English aligner. Nothing is chosen on their data."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from speechmce.corpora import hillenbrand
from speechmce.decoding.training import training_frames
from speechmce.decoding.transcriber import Transcriber
from speechmce.decoding.vocabulary import UNKNOWN_SPEECH
from speechmce.errors import SpeechMCEError
from speechmce.features.feature_set import FeatureSet
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip, load_clips
from speechmce.io.lexicon import Lexicon, read_lexicon
from speechmce.io.marks.spans import Span
from speechmce.io.outputs.alignments import Alignment
from speechmce.kernels.search import SILENCE
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, Section, save_results
from speechmce.scoring.boundaries import boundary_agreement
from speechmce.scoring.classification import Evaluation
from speechmce.text.letter_to_sound import held_out_errors
from speechmce.text.words import word_key

# The study's code for each vowel, the word that was read, and its vowel in ARPAbet.
_SYLLABLES = {
    "ae": ("had", "AE"), "ah": ("hod", "AA"), "aw": ("hawed", "AO"), "eh": ("head", "EH"),
    "er": ("heard", "ER"), "ei": ("hayed", "EY"), "ih": ("hid", "IH"), "iy": ("heed", "IY"),
    "oa": ("hoed", "OW"), "oo": ("hood", "UH"), "uh": ("hud", "AH"), "uw": ("who'd", "UW"),
}  # fmt: skip
_GROUPS = {"all": "mwbg", "men": "m", "women": "w", "children": "bg"}


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({100 * count / max(1, total):.1f}%)"


def _aligned_alone(
    model: Transcriber, clips: list[Clip], jobs: int | None
) -> dict[Path, Alignment]:
    """With no help from a speaker's other recordings. A clip that fails is left out."""
    alone, found = [clip._replace(speaker=None) for clip in clips], {}
    with suppress(SpeechMCEError):
        for clip, aligned in model.aligner(alone).alignments(alone, jobs=jobs):
            found[clip.path] = aligned
    return found


def _with_other_transcripts(clips: list[Clip]) -> list[Clip]:
    """Each with the next longer transcript, so that length gives nothing away."""
    texts = sorted({clip.label for clip in clips}, key=lambda text: (len(text), text))
    following = dict(zip(texts, [*texts[1:], texts[-2]], strict=True))
    return [clip._replace(label=following[clip.label]) for clip in clips]


def _transcript_counts(model: Transcriber, clips: list[Clip], jobs: int | None) -> dict[str, int]:
    right = _aligned_alone(model, clips, jobs)
    wrong = _aligned_alone(model, _with_other_transcripts(clips), jobs)
    timed = [
        word_key(" ".join(word.label for word in aligned.words if word.end > word.start))
        == word_key(clip.label)
        and all(phone.label != UNKNOWN_SPEECH for phone in aligned.phones)
        for clip in clips
        if (aligned := right.get(clip.path))
    ]
    return {
        "utterances": len(clips),
        "every_word_timed": sum(timed),
        "right_flagged": len(clips) - sum(not one.flagged for one in right.values()),
        "wrong_flagged": len(clips) - sum(not one.flagged for one in wrong.values()),
    }


def score_readers(job: Job, data: Path, *systems: Path) -> None:
    """Phone errors, words timed and transcripts flagged, on speakers that are new to the models."""
    clips, lexicon = load_clips(data / "test"), read_lexicon(data / "words.dic")
    models = {system.name: Transcriber.load(system / "final.model") for system in systems}
    first = models[systems[0].name]
    vocabulary = replace(first.vocabulary, lexicon=lexicon)  # Without training's guesses.
    guessing = replace(first, vocabulary=vocabulary.covering(clips))
    features = FeatureSet.extract(clips, first.front_end, jobs=job.jobs, longest=np.inf)
    segments = training_frames(guessing, features, job.jobs, speaker_adaptive=False).segments()
    segments, phones = segments[segments.targets != SILENCE], np.array(vocabulary.units)
    results = []
    rows = [["System", "Every word timed", "Right transcripts flagged", "Wrong ones flagged"]]
    for name, model in models.items():
        heard = phones[model.model.scores(segments.patterns).argmax(axis=1)]
        evaluation = Evaluation(phones[segments.targets].tolist(), heard.tolist())
        counts = _transcript_counts(replace(model, vocabulary=vocabulary), clips, job.jobs)
        results.append(Result.of(evaluation, name=name, measures=counts))
        rows.append([name, *(_share(count, len(clips)) for count in list(counts.values())[1:])])
    note = f"{len(guessing.vocabulary.guesses)} words had their pronunciations guessed."
    save_results(job.folder, *results, Section(title="Transcripts", note=note, rows=rows))


def score_edges(job: Job, corpus: Path, *systems: Path) -> None:
    """Each /hVd/ syllable is aligned to its word. The truth is the study's own marks."""
    nuclei = hillenbrand.nuclei(corpus)
    clips = [Clip(clip.path, _SYLLABLES[clip.label][0]) for clip in nuclei]
    lexicon: Lexicon = {word: [("HH", vowel, "D")] for word, vowel in _SYLLABLES.values()}
    truth = [
        Span(clip.path.stem.lower(), clip.start / rate, (clip.stop or 0) / rate, "vowel")
        for clip in nuclei
        for rate in audio_size(clip.path)[1:]
    ]
    rows, figures = [["System", "Speakers", "Within 20 ms", "Within 50 ms", "Within 100 ms"]], {}
    for system in systems:
        model = Transcriber.load(system / "final.model")
        model = replace(model, vocabulary=replace(model.vocabulary, lexicon=lexicon))
        found = [
            Span(path.stem.lower(), aligned.phones[1].start, aligned.phones[1].end, "vowel")
            for path, aligned in _aligned_alone(model, clips, job.jobs).items()
        ]
        for group, initials in _GROUPS.items():
            marks = [mark for mark in truth if mark.recording[0] in initials]
            agreement = figures[f"{system.name}, {group}"] = boundary_agreement(marks, found)
            shares = (_share(n, agreement["boundaries"]) for n in agreement["within_ms"].values())
            rows.append([system.name, group, *shares])
    save_results(job.folder, Section(title="Vowel edges", rows=rows, figures={"edges": figures}))


def score_guesses(job: Job, data: Path) -> None:
    errors, total = held_out_errors(read_lexicon(data / "words.dic"))
    note = f"Letter-to-sound errs on {_share(errors, total)} held-out words, stress aside."
    figures = {"letter_to_sound": {"errors": errors, "total": total}}
    save_results(job.folder, Section(title="Guessed pronunciations", note=note, figures=figures))
