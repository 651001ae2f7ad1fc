"""`check`: every fault of a data set at once, and what it holds."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from speechmce.errors import SpeechMCEError, distinct, noting
from speechmce.features import FrontEnd
from speechmce.features.precomputed import precomputed_front_end
from speechmce.features.quality import MEASURED_SECONDS, quality_notes
from speechmce.features.reading import LONGEST_CLIP, check_clip_length, check_not_silent, read_clip
from speechmce.io.audio import audio_blocks, audio_size
from speechmce.io.clips import Clip
from speechmce.io.datasets import read_data
from speechmce.io.datasets.overlap import overlaps
from speechmce.io.lexicon import LexiconPaths, read_lexicon
from speechmce.io.paths import PathLike, holds_features
from speechmce.jobs import each_reporting_faults
from speechmce.text.words import folded, plain_words, word_key

_FILES_A_JOB = 16
_LONGEST_READ = 120.0  # Seconds of a clip that are held at once.


class _Inspection(NamedTuple):
    """Of one recording. `seconds` counts its clips, and a file of features has no `rate`."""

    seconds: float
    rate: int | None
    notes: list[str]
    faults: list[SpeechMCEError]


@cache
def _narrow_front_end(rate: int) -> FrontEnd:
    """There is no model, and a band so low spares the warning that audio is too narrow for it."""
    return FrontEnd(rate=rate, high_hz=500)


def _inspect(
    path: Path, clips: list[Clip], precomputed: FrontEnd | None, longest: float
) -> _Inspection:
    seconds, rate, notes, faults = 0.0, None, [], list[SpeechMCEError]()
    with noting(faults):
        total, ticks = audio_size(path)
        rate = None if holds_features(path) else ticks
        short = rate is not None and total < MEASURED_SECONDS * rate and not precomputed
        held = list(audio_blocks(path, MEASURED_SECONDS)) if short else []
        notes = quality_notes(path, held)  # It hears all of the file, so it finds any damage.
        front_end = precomputed or _narrow_front_end(rate or 16_000)
        for clip in clips:
            own = clip.seconds((total, ticks))
            seconds += own
            with noting(faults):
                check_clip_length(clip, own, front_end, longest)
                if len(held) == 1:
                    check_not_silent(clip, held[0][0][clip.start : clip.stop])
                elif own <= _LONGEST_READ or precomputed:
                    read_clip(clip, front_end, longest)
    return _Inspection(seconds, rate, notes, faults)


def _spelling_notes(labels: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    pairs = ((first.setdefault(word_key(label), label), label) for label in labels)
    return [f'"{a}" and "{b}" are taken as two labels.' for a, b in pairs if a != b]


def _word_counts(clips: Sequence[Clip]) -> Counter[str]:
    """Each word under the first of its spellings."""
    first: dict[str, str] = {}
    words = (word for clip in clips for word in plain_words(clip.label, noises=True))
    return Counter(first.setdefault(folded(word), word) for word in words)


def _check_words(clips: list[Clip], lexicon: LexiconPaths, source: Path) -> list[str]:
    """The checks that training makes on its words before it starts. Guesses come as notes."""
    from speechmce.decoding.vocabulary import Vocabulary

    vocabulary = Vocabulary.for_transcripts(read_lexicon(lexicon), clips)
    vocabulary = vocabulary.for_training(clips, new_phones=True)
    vocabulary.check_language(vocabulary.word_loop(clips), source)
    return [
        f'"{word}" is not in the lexicon, and will be read as {" ".join(ways[0])}.'
        for word, ways in vocabulary.guesses.items()
    ]


def check(
    data: PathLike,
    *,
    test: PathLike | None = None,
    lexicon: LexiconPaths | None = None,
    jobs: int | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Read every recording of a data set, and list all that is wrong with it.

    Args:
        data: In any layout that `read_data` takes.
        test: A test set, which is checked too, and must share no speaker or recording with `data`.
        lexicon: A file of pronunciations, or several. The data is then read as `train` reads it
            with them, and whatever `train` would refuse is a fault.
        jobs: Cores to use. The default is all.
        reading: The options of `read_data`.

    Returns:
        Lists of `faults` and `notes`, and counts of the `clips`, `speakers`, `hours` and `labels`.

    Example:
        >>> found = check("clips")
        >>> found["faults"], found["labels"]
        ([], {'GO': 3, 'SEVEN': 3, 'STOP': 3})
    """
    from speechmce.decoding.aligner import LONGEST_RECORDING

    reading.setdefault("transcripts", lexicon is not None and not reading.get("marks"))
    reading.setdefault("shared_options", test is not None)
    found = read_data(data, keep_faults=True, **reading)
    faults, tested = found.faults, found.tested
    if test is not None:
        with noting(faults):
            reading.pop("marks", None)
            other = read_data(test, keep_faults=True, **reading)
            tested = tested + other.part(testing=True)
            faults += other.faults
    clips = found.clips + tested
    by_path: dict[Path, list[Clip]] = {}
    for clip in clips:
        by_path.setdefault(clip.path, []).append(clip)
    precomputed = None
    for path in by_path:
        with noting(faults):
            precomputed = precomputed_front_end(path)
            break
    longest = LONGEST_RECORDING if found.transcribed or lexicon is not None else LONGEST_CLIP
    guessed: list[str] = []

    def work(path: Path) -> _Inspection:
        return _inspect(path, by_path[path], precomputed, longest)

    results = list(each_reporting_faults(work, list(by_path), jobs, "check", _FILES_A_JOB))
    faults += [fault for own in results for fault in own.faults] + overlaps(found.clips, tested)
    if lexicon is not None:
        with noting(faults):
            if found.tested:
                found.part(allow_overlap=True)  # It refuses a manifest with no training rows.
        with noting(faults):
            guessed = _check_words(found.clips, lexicon, found.source) if found.clips else []
    labels = _word_counts(clips) if found.transcribed else Counter(c.label for c in clips)
    rates = Counter(own.rate for own in results if own.rate)
    stand_ins = {None, *(str(path.absolute()) for path in by_path)}
    notes = [f"{path} has no time marks." for path in found.unused]
    notes += [] if found.transcribed else _spelling_notes(list(labels))
    notes += [note for own in results for note in own.notes] + guessed
    if len(labels) == 1 and not found.transcribed and lexicon is None:
        notes.append("There is only one label, and `train` needs at least two.")
    if len(rates) > 1 and min(rates) < 16_000:
        notes.append(f"Rates differ, and training will use the lowest, {min(rates)} Hz.")
    return {
        "layout": found.layout,
        "clips": len(clips),
        "test_clips": len(tested),
        "recordings": len(by_path),
        "speakers": len({clip.speaker for clip in clips} - stand_ins),
        "hours": sum(own.seconds for own in results) / 3600,
        "rates": dict(sorted(rates.items())),
        "labels": dict(sorted(labels.items())),
        "notes": notes,
        "faults": [str(fault) for fault in distinct(faults)],
    }
