"""Ten times the input against one."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import speechmce
from benchmarks.harness import Row, timed
from benchmarks.support import workspace

_QUICK = ["rounds=1", "folds=2", "variation.tokens=100"]  # The model's size is the same.
_SLOW = 10.0  # Seconds. These ratios are near their targets, so even slow work is timed again.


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
        short = workspace.joined(speech, root / "short.wav")
        long = workspace.joined(speech, root / "long.wav", 10)
        few, clips = (workspace.write_clips(root / f"clips{n}", range(n)) for n in (15, 150))
        phrases = [" ".join(pair) for pair in permutations([*workspace.KEYWORDS, "HELP"], 2)]
        said = workspace.write_clips(root / "phrases", range(4), phrases)
        two, twenty = (
            speechmce.enroll(
                said, speech, keywords=phrases[:count], front_end="mfcc", settings=_QUICK
            )
            for count in (2, 20)
        )

        def features(audio: Path) -> list[Path]:
            # A new folder, since a file system may wait for the disk before it replaces a file.
            return speechmce.extract_files(audio, tempfile.mkdtemp(dir=root), jobs=1)

        # `train` would choose a larger model and fewer copies for more clips.
        fixed = ["augmentation.copies=4", "hmm.gaussians=2"]
        training = partial(speechmce.train, front_end="mfcc", settings=fixed, jobs=1)
        yield _tenfold("features, 10 x the audio", features, short, long)
        yield _tenfold("train, mfcc, 10 x the clips, validated only then", training, few, clips)
        some, most = (workspace.write_clips(root / f"clips{n}", range(n)) for n in (40, 400))
        yield _tenfold("train, mfcc, 10 x the clips, both validated", training, some, most)
        yield _tenfold("spot, 10 x the audio", partial(two.spot, jobs=1), short, long)
        yield _tenfold("spot, 10 x the keywords", lambda one: one.spot(long, jobs=1), two, twenty)
