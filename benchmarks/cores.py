"""Two cores against one, for the commands that go through hours of audio."""

import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import speechmce
from benchmarks.harness import Row
from benchmarks.support import wake_word, workspace
from benchmarks.support.two_cores import bare_kernel, two_cores
from speechmce.jobs import cores


def _chunks_in(index: Path) -> list[tuple]:
    with closing(sqlite3.connect(index)) as database:
        return database.execute("SELECT * FROM chunks").fetchall()


def rows() -> Iterator[Row]:
    if cores(None) < 2:
        return
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        root, spotter = Path(name), speechmce.Spotter.load(wake_word.model())
        speech = workspace.write_speech(root / "speech", range(20), ["SEVEN", "ZERO", "GO", "ONE"])
        (root / "many").mkdir()
        many = [workspace.joined(speech, root / "many" / f"{n}.wav") for n in range(200)]
        some, long = many[:12], workspace.joined(speech, root / "long.wav", 16)

        def features(jobs: int) -> list[Path]:
            # A new folder, since a file system may wait for the disk before it replaces a file.
            return speechmce.extract_files(many, tempfile.mkdtemp(dir=root), jobs=jobs)

        def index(jobs: int) -> Path:
            speechmce.index(some, out := Path(tempfile.mkdtemp(dir=root), "index"), jobs=jobs)
            return out

        yield bare_kernel()
        yield two_cores("features", features, lambda written: written[-1].read_bytes())
        yield two_cores("spot, 12 files", lambda jobs: spotter.spot(some, jobs=jobs), list)
        yield two_cores("spot, one file", lambda jobs: spotter.spot(long, jobs=jobs), list)
        yield two_cores("index", index, _chunks_in)
