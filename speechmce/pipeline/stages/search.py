"""The search benchmark: which utterances hold a word, given its spelling or one example of it."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from speechmce.archive.indexing import index
from speechmce.corpora import librispeech, sphinx
from speechmce.decoding.transcriber import Transcriber
from speechmce.io.audio import audio_sizes, read_audio
from speechmce.io.clips import Clip, load_clips, save_clips
from speechmce.io.model_file import model_path
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.pipeline.experiment import Job
from speechmce.pipeline.results import Result, Section, save_results
from speechmce.search.example import search_by_example
from speechmce.search.front_ends import FrontEndName
from speechmce.search.typed import spelled_spotter
from speechmce.string_training import train_strings

_LEAST_PHONES, _UTTERANCES = 5, range(5, 31)
_RANKED = 60  # Matches of each word, which is twice the most utterances that can hold it.
_DEMO_SETTINGS = "augmentation.copies=0", "units.gaussians=2", "mce.descent.epochs=0"


def _write_examples(job: Job, model: Transcriber, words: Iterable[str], clips: list[Clip]) -> None:
    """Each word's first token in the training speech, cut out where the model aligns it."""
    firsts = {word: clip for clip in reversed(clips) for word in clip.label.split()}
    wanted = {word: firsts[word] for word in words if word in firsts}
    chosen = list(dict.fromkeys(wanted.values()))
    marks = {own.file: own.words for own in model.align(chosen, jobs=job.jobs)}
    (job.folder / "examples").mkdir()
    for word, clip in wanted.items():
        samples, rate = read_audio(clip.path)
        mark = next(mark for mark in marks[clip.path] if mark.label.upper() == word)
        cut = samples[round(mark.start * rate) : round(mark.end * rate)]
        soundfile.write(job.folder / "examples" / f"{word}.wav", cut, rate)


def english_digest() -> str:
    return hashlib.sha256(model_path(Path("english")).read_bytes()).hexdigest()


def prepare(job: Job, corpus: Path, english: str | None) -> None:
    """Writes the test clips, `words.json`, `examples`, and the `final.model` to search with.

    english: `english_digest`, so that a new model is tested anew. The demo trains its own.
    """
    if english is None:
        training, test = (sphinx.utterances(corpus, part) for part in ("train", "test"))
        lexicon = sphinx.etc_file(corpus, ".dic")
        trained = train_strings(training, lexicon=lexicon, settings=_DEMO_SETTINGS, jobs=job.jobs)
        trained.save(job.folder / "final.model")
    else:
        training, test = librispeech.split(corpus)
        (job.folder / "final.model").write_bytes(model_path(Path("english")).read_bytes())
    model = Transcriber.load(job.folder / "final.model")
    counts = Counter(word for clip in test for word in set(clip.label.split()))
    common = [word for word, count in sorted(counts.items()) if count in _UTTERANCES]
    vocabulary = model.vocabulary.covering([Clip(Path(), word) for word in common])
    words = {
        word: model.vocabulary.headword(word) is not None
        for word in common
        if len(vocabulary.lexicon[vocabulary.headword(word) or ""][0]) >= _LEAST_PHONES
    }
    (job.folder / "words.json").write_text(json.dumps(words))
    save_clips(test, job.folder)
    _write_examples(job, model, words, training)


def _hours(clips: Sequence[Clip]) -> float:
    sizes = audio_sizes(clip.path for clip in clips)
    return sum(clip.seconds(sizes[clip.path]) for clip in clips) / 3600


def make_index(job: Job, data: Path) -> None:
    out = job.folder / "test.index"
    hours = index([clip.path for clip in load_clips(data)], out, jobs=job.jobs).hours
    size = out.stat().st_size / 1e6 / hours
    note = f"The index takes {size:.2f} MB for each hour of audio."
    save_results(job.folder, Section(title="Index", note=note, figures={"index_mb_an_hour": size}))


def measures(
    found: Iterable[Hypothesis], words: Sequence[str], clips: Sequence[Clip]
) -> dict[str, Any]:
    """An utterance counts once. One that has the word only inside a longer word is left out."""
    best: dict[str, dict[str, Hypothesis]] = {word: {} for word in words}
    for heard in sorted(found, key=lambda heard: -heard.score):
        best.get(heard.label, {}).setdefault(heard.file.stem, heard)
    rows = []
    for word, matches in best.items():
        holding = {c.path.stem: word in c.label.split() for c in clips if word in c.label}
        ranked = [
            (name in holding, own) for name, own in matches.items() if holding.get(name, True)
        ]
        fired, count = [right for right, own in ranked if not own.near_miss], sum(holding.values())
        at_top = sum(right for right, _ in ranked[:count])
        rows.append((count, count - sum(fired), fired.count(False), at_top / count))
    counts, misses, false_alarms, precisions = np.array(rows).T
    hours = _hours(clips)
    return {
        "words": len(words),
        "r_precision_percent": 100 * precisions.mean(),
        "recall_percent": 100 - 100 * misses.sum() / counts.sum(),
        "miss_percent": 100 * (misses / counts).mean(),
        "fa_per_hour": false_alarms.mean() / hours,
        "median_fa_per_hour": np.median(false_alarms) / hours,
        "most_fa_per_hour": false_alarms.max() / hours,
        "hours": hours,
        "misses": int(misses.sum()),
        "false_alarms": int(false_alarms.sum()),
        "occurrences": int(counts.sum()),
    }


def _searched(data: Path, indexed: Path | None) -> list[Path]:
    return [indexed / "test.index"] if indexed else [clip.path for clip in load_clips(data)]


def search_typed(
    job: Job, data: Path, indexed: Path | None, front_end: FrontEndName, budget: float, every: int
) -> None:
    """For one word in `every`. Words that the dictionary lacks are also reported apart."""
    known = dict(list(json.loads((data / "words.json").read_bytes()).items())[::every])
    options: dict[str, Any] = {"fa_per_hour": budget, "front_end": front_end}
    spotter = spelled_spotter(data / "final.model", list(known), **options)
    found = spotter.spot(_searched(data, indexed), top=_RANKED, jobs=job.jobs)
    clips, guessed = load_clips(data), [word for word in known if not known[word]]
    apart = {"outside_dictionary": measures(found, guessed, clips)} if guessed else {}
    save_results(job.folder, Result(measures(found, list(known), clips) | apart))


def search_examples(
    job: Job, data: Path, indexed: Path | None, front_end: FrontEndName, every: int
) -> None:
    examples = sorted((data / "examples").iterdir())[::every]
    audio = _searched(data, indexed)
    found = search_by_example(examples, audio, top=_RANKED, front_end=front_end, jobs=job.jobs)
    counted = measures(found, [path.stem for path in examples], load_clips(data))
    kept = "words", "occurrences", "r_precision_percent"
    save_results(job.folder, Result({name: counted[name] for name in kept}))
