"""AN4: spelled names, letters and numbers from 84 speakers; 1,078 utterances, 48 minutes.

Recorded at Carnegie Mellon University, under a BSD-style licence. The layout, which `demo`
shares, is `wav/PART/SPEAKER/UTTERANCE.wav`, with transcripts and a lexicon in `etc/`. Time marks
are read from `marks/words.ctm` and `marks/phones.ctm`, which are not part of the upstream corpus:
where they are absent, a recipe aligns the corpus itself.
"""

import json
from collections.abc import Collection
from pathlib import Path

from speechmce.corpora.reading import check_count, damaged
from speechmce.errors import SpeechMCEError
from speechmce.io.audio import audio_size, audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.marks.timelines import read_marks
from speechmce.io.paths import audio_under

URL = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.zip"
UTTERANCES, SPEAKERS = 1078, 84
_LINK = "recordings.json"


def link_recordings(folder: Path, corpus: Path) -> None:
    """Let `folder` stand for `corpus`, so that it can have marks of its own."""
    (folder / _LINK).write_text(json.dumps(str(corpus.resolve())))


def recordings(folder: Path) -> dict[str, Path]:
    """Audio files by utterance, in whatever format they are stored."""
    if (folder / _LINK).is_file():
        folder = Path(json.loads((folder / _LINK).read_bytes()))
    return {path.stem: path for path in audio_under(folder / "wav")}


def verify(folder: Path) -> None:
    paths = recordings(folder).values()
    check_count(len(audio_sizes(paths)), UTTERANCES, "utterances")
    check_count(len({path.parent.name for path in paths}), SPEAKERS, "speakers")


def word_clips(
    folder: Path, words: Collection[str], margin: float, tier: str = "words"
) -> list[Clip]:
    """Every token of `words` in the `tier` "words" or "phones", widened by `margin` seconds."""
    source, paths = folder / "marks" / f"{tier}.ctm", recordings(folder)
    if not source.is_file():
        raise SpeechMCEError(
            f"{source} is missing: AN4 comes with transcripts but no time marks. "
            f"Save its {tier} there with `speechmce align --format ctm --tier {tier}`."
        )
    clips = []
    for mark in read_marks(source):
        if mark.label not in words:
            continue
        if mark.recording not in paths:
            raise damaged(folder, f'{source} names "{mark.recording}", which is not under wav/')
        path = paths[mark.recording]
        length, rate = audio_size(path)
        start, stop = round((mark.start - margin) * rate), round((mark.end + margin) * rate)
        clips.append(Clip(path, mark.label, path.parent.name, max(0, start), min(length, stop)))
    if missing := set(words) - {clip.label for clip in clips}:
        raise SpeechMCEError(
            f"{source} has no token of {', '.join(sorted(missing))}. Choose {tier} that it has."
        )
    return clips
