"""Run by test_faults.py in a process of its own, since forking is safe only without threads."""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

from speechmce import run_recipe
from speechmce.corpora import demo

KILLS, KILLS_A_RUN = 20, 4
SETTINGS = [
    "words=['B', 'C', 'G']", "folds=2", "augmentation.copies=1", "augmentation.noise=0.5",
    "descent.epochs=2",
]  # fmt: skip


def run(home, name):
    run_recipe("eset", corpus="an4", corpora=home, exp=home / name, settings=SETTINGS, jobs=2)


def main(home):
    demo.synthesise(home / "an4", speakers=6)
    run(home, "warm")
    started = time.perf_counter()
    run(home, "unbroken")
    seconds, random = time.perf_counter() - started, np.random.default_rng(0)
    kills = 0
    while kills < KILLS:
        name = f"broken{kills}-{random.integers(1 << 30)}"
        # Each delay follows the one before, so the moments spread over the whole run.
        for delay in np.diff(np.sort(random.uniform(0, seconds, KILLS_A_RUN)), prepend=0):
            child = multiprocessing.get_context("fork").Process(target=run, args=(home, name))
            child.start()
            child.join(delay)
            child.kill()
            child.join()
            assert child.exitcode in (0, -9)
            kills += child.exitcode == -9
        run(home, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
