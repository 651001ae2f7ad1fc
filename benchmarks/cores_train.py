"""Two cores against one, for the commands that train."""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import speechmce
from benchmarks.harness import Row
from benchmarks.support import wake_word, workspace
from benchmarks.support.two_cores import bare_kernel, two_cores
from speechmce.jobs import cores


def rows() -> Iterator[Row]:
    if cores(None) < 2:
        return
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        few, clips = (workspace.write_clips(root / f"clips{n}", range(n)) for n in (10, 150))
        on_cepstra = partial(speechmce.train, clips, front_end="mfcc")
        talk = workspace.write_speech(root / "talk", range(200))
        strings = partial(speechmce.train_strings, lexicon=workspace.write_lexicon(root / "dic"))
        strings(workspace.write_speech(root / "warm-up", range(10)))

        def model_bytes(model: Any) -> bytes:
            model.save(root / "model")
            return (root / "model").read_bytes()

        yield bare_kernel()
        yield two_cores("train", lambda jobs: speechmce.train(few, jobs=jobs), model_bytes)
        yield two_cores("train, mfcc", lambda jobs: on_cepstra(jobs=jobs), model_bytes)
        yield two_cores("train on transcripts", lambda jobs: strings(talk, jobs=jobs), model_bytes)
        yield two_cores("enroll", wake_word.enroll, model_bytes)
