"""CMU ARCTIC, speaker slt: one woman reading 1,132 sentences, with automatic phone marks.

Recorded at Carnegie Mellon University, under the licence in its `COPYING`. The layout is
`wav/arctic_a0001.wav`, with Festival's marks in `lab/arctic_a0001.lab`.
"""

import re
from pathlib import Path

from speechmce.corpora.reading import audio_of, check_count
from speechmce.io.audio import audio_sizes
from speechmce.io.clips import Clip
from speechmce.io.marks.spans import Span
from speechmce.io.marks.timelines import read_marks
from speechmce.io.text import read_text

URL = "http://festvox.org/cmu_arctic/cmu_arctic/packed/cmu_us_slt_arctic-0.95-release.tar.bz2"
SENTENCES = 1132


def phones(folder: Path) -> dict[Path, list[Span]]:
    """The marks of each recording."""
    paths = audio_of(folder, "wav")
    return {path: read_marks(folder / "lab" / f"{path.stem}.lab") for path in paths}


def utterances(folder: Path) -> list[Clip]:
    """Each recording, labelled with its sentence."""
    texts = dict(re.findall(r'\( *(\S+) +"(.*)" *\)', read_text(folder / "etc" / "txt.done.data")))
    return [Clip(path, texts[path.stem], "slt") for path in audio_of(folder, "wav")]


def is_for_testing(path: Path) -> bool:
    """The benchmark trains on set A of the sentences, and tests on set B."""
    return path.stem.startswith("arctic_b")


def verify(folder: Path) -> None:
    check_count(len(audio_sizes(phones(folder))), SENTENCES, "sentences")
