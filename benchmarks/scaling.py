"""Two cores against one, and ten times the input against one."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import speechmce
from benchmarks.harness import Row, timed
from benchmarks.support import workspace
from speechmce.arrays import Floats
from speechmce.features import extract
from speechmce.io.audio import read_audio
from speechmce.jobs import cores, each

_QUICK = ["rounds=1", "folds=2", "variation.tokens=100"]  # The model's size is the same.
_SLOW = 10.0  # Seconds. These ratios are near their targets, so even slow work is timed again.


def _two_cores(name: str, work: Callable[[int], Any], result: Callable[[Any], object]) -> Row:
    assert result(work(1)) == result(work(2))
    title, sides = f"{name}, two cores, wall clock", (partial(work, 2), partial(work, 1))
    return timed(title, "one core", 1.7, *sides, time.perf_counter, _SLOW)


def _bare_kernel(samples: Floats, jobs: int) -> list[Floats]:
    """Long calls with no Python between them, which show what the machine itself allows."""
    return list(each(lambda _: extract(samples, 16_000)[-1], range(8), jobs))


def _tenfold(name: str, work: Callable[[Any], object], small: object, large: object) -> Row:
    work(small), work(large)

    def ten_small() -> None:
        for _ in range(10):
            work(small)

    return timed(name, "ten runs on a tenth", 10 / 11, partial(work, large), ten_small, slow=_SLOW)


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        speech = workspace.write_speech(root / "speech", range(40))
        (root / "many").mkdir()
        for number in range(60):
            short = workspace.joined(speech, root / "many" / f"{number}.wav")
        long = workspace.joined(speech, root / "long.wav", 10)
        few, clips = (workspace.write_clips(root / f"clips{n}", range(n)) for n in (15, 150))
        phrases = [" ".join(pair) for pair in permutations([*workspace.KEYWORDS, "HELP"], 2)]
        said = workspace.write_clips(root / "phrases", range(4), phrases)
        two, twenty = (
            speechmce.enroll(said, speech, keywords=phrases[:count], settings=_QUICK)
            for count in (2, 20)
        )

        def features(audio: Path, jobs: int = 1) -> list[Path]:
            # A new folder, since a file system may wait for the disk before it replaces a file.
            return speechmce.extract_files(audio, tempfile.mkdtemp(dir=root), jobs=jobs)

        def model_bytes(model: Any) -> bytes:
            model.save(root / "model")
            return (root / "model").read_bytes()

        if cores(None) > 1:
            many, bare = root / "many", partial(_bare_kernel, read_audio(long)[0])
            yield _two_cores("a bare kernel", bare, lambda rows: rows[-1].tolist())
            yield _two_cores("features", partial(features, many), lambda out: out[-1].read_bytes())
            yield _two_cores("train", lambda jobs: speechmce.train(clips, jobs=jobs), model_bytes)
            talk = workspace.write_speech(root / "talk", range(200))
            words = workspace.write_lexicon(root / "words.dic")
            strings = partial(speechmce.train_strings, talk, lexicon=words)
            yield _two_cores("train on transcripts", lambda jobs: strings(jobs=jobs), model_bytes)
            enroll = partial(speechmce.enroll, few, speech)
            yield _two_cores("enroll", lambda jobs: enroll(jobs=jobs), model_bytes)
            yield _two_cores("spot, 60 files", lambda jobs: twenty.spot(many, jobs=jobs), list)
            yield _two_cores("spot, one file", lambda jobs: twenty.spot(long, jobs=jobs), list)

        # `train` would choose a larger model and fewer copies for more clips.
        fixed = ["augmentation.copies=4", "hmm.gaussians=2"]
        training = partial(speechmce.train, settings=fixed, jobs=1)
        yield _tenfold("features, 10 x the audio", features, short, long)
        yield _tenfold("train, 10 x the clips, with a rehearsal only then", training, few, clips)
        some, most = (workspace.write_clips(root / f"clips{n}", range(n)) for n in (40, 400))
        yield _tenfold("train, 10 x the clips, with a rehearsal for both", training, some, most)
        yield _tenfold("spot, 10 x the audio", partial(two.spot, jobs=1), short, long)
        yield _tenfold("spot, 10 x the keywords", lambda one: one.spot(long, jobs=1), two, twenty)
