"""The whole process of `spot` on three seconds of audio."""

from collections.abc import Iterator

import soundfile

from benchmarks.harness import Process, Row, timed
from benchmarks.support import peers, wake_word, workspace

_MOST_MEGABYTES = 150


def rows() -> Iterator[Row]:
    model = wake_word.model()
    clip, listed = model.with_name("clip.wav"), model.with_name("keywords")
    soundfile.write(clip, wake_word.speech()[0][:48_000], 16_000)
    listed.write_text(f"{wake_word.WORD} /1e-20/\n")
    lexicon = workspace.write_lexicon(model.with_name("words.dic"))
    ours = Process("speechmce", "spot", model, clip)
    theirs = Process(peers.__name__, "spot", lexicon, listed, clip)
    assert wake_word.WORD in ours()
    theirs()
    yield (row := timed("spot, a clip of 3 s, command", "PocketSphinx", 1 / 1.5, ours, theirs))
    name, peer = "spot, a clip of 3 s, memory", f"{_MOST_MEGABYTES} MB"
    yield row._replace(name=name, peer=peer, ratio=_MOST_MEGABYTES / row.megabytes, target=1)
