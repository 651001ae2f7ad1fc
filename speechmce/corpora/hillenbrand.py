"""Hillenbrand: 12 vowels in /hVd/ syllables, by 139 men, women and children; 1,668 tokens.

Recorded and time-marked by Hillenbrand, Getty, Clark and Wheeler (1995), and hosted with their
permission under the MIT licence. A file such as `men/m01ae.wav` is speaker m01 saying "had", and
`timedata.dat` gives the start and end of each vowel's nucleus in milliseconds.
"""

import re
import zipfile
from pathlib import Path

from speechmce.corpora.reading import check_count, damaged
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.paths import audio_under
from speechmce.io.text import read_text

URL = (
    "https://github.com/santiagobarreda/hillenbrand_et_al_1995/raw/"
    "6dd44decc8ef5b537cbb54732a3b00c8fa652e65/h95-alldata.zip"
)
TOKENS = 1668
_TIMES = re.compile(r"^(([mwbg]\d\d)([a-z]{2}))\s+(\d+\.?\d*)\s+(\d+\.?\d*)", re.MULTILINE)


def nuclei(folder: Path, margin: float = 0) -> list[Clip]:
    """The vowel of each syllable, widened by `margin` seconds on each side."""
    source, clips = folder / "timedata.dat", []
    paths = {path.stem.lower(): path for path in audio_under(folder)}
    for stem, speaker, vowel, *times in _TIMES.findall(read_text(source)):
        if stem not in paths:
            raise damaged(folder, f'{source} names "{stem}", whose recording is missing')
        length, rate = audio_size(paths[stem])
        start, stop = (round(float(time) * rate / 1000) for time in times)
        spare = round(margin * rate)
        start, stop = max(0, start - spare), min(length, stop + spare)
        clips.append(Clip(paths[stem], vowel, speaker, start, stop))
    if not clips:
        raise damaged(folder, f"{source} lists no vowels")
    return clips


def verify(folder: Path) -> None:
    """The archive holds further archives, of men, women and children."""
    for inner in list(folder.glob("*.zip")):
        with zipfile.ZipFile(inner) as archive:
            archive.extractall(inner.with_suffix(""))
        inner.unlink()
    check_count(len(nuclei(folder)), TOKENS, "vowels")
