"""The `etc/` folder of a corpus in SphinxTrain's layout, as AN4 and `demo` have it."""

import re
from pathlib import Path

from speechmce.corpora.an4 import recordings
from speechmce.corpora.reading import damaged
from speechmce.errors import SpeechMCEError
from speechmce.io.clips import Clip
from speechmce.io.text import numbered_lines
from speechmce.text.transcripts import words_of


def etc_file(folder: Path, ending: str) -> Path:
    """The one file in `etc/` whose name ends so, such as ".dic"."""
    paths = [path for path in (folder / "etc").glob(f"*{ending}") if not path.name.startswith(".")]
    if len(paths) != 1:
        raise damaged(folder, f"{folder / 'etc'} needs one {ending} file, and has {len(paths)}")
    return paths[0]


def utterances(folder: Path, part: str) -> list[Clip]:
    """The recordings of "train" or "test", labelled with their words."""
    source, paths, clips = etc_file(folder, f"_{part}.transcription"), recordings(folder), []
    for number, line in numbered_lines(source):
        found = re.fullmatch(r"(.*)\((\S+)\)", line)
        if found and found[2] in paths:
            path = paths[found[2]]
            clips.append(Clip(path, " ".join(words_of(found[1])), path.parent.name))
        else:
            raise SpeechMCEError(
                f"{source}, line {number} names no recording under {folder / 'wav'}. "
                'Write the words and then the recording, as in "YES (an251-fash-b)".'
            )
    return clips
