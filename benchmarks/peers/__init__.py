"""The peers' error rates on real speech, which the README and the recipes' results quote.

Each peer gets the features and the augmentation of the recipe that it stands beside, where it can
take them. A trial gives a `Row` for each figure.
"""

import importlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from speechmce.config import merged
from speechmce.registry import import_file

# Each trial's module and function.
TRIALS = {
    "an4-vowels": ("classifiers", "an4_vowels"),
    "hillenbrand-frame": ("classifiers", "hillenbrand_frame"),
    "hillenbrand-whole": ("classifiers", "hillenbrand_whole"),
    "isolet": ("classifiers", "isolet_letters"),
    "eset-hmmlearn": ("classifiers", "eset_hmmlearn"),
    "eset-dtaidistance": ("classifiers", "eset_dtaidistance"),
    "arctic-mlp": ("spotters", "arctic_mlp"),
    "wake-porcupine": ("spotters", "porcupine"),
    "wake-openwakeword": ("spotters", "open_wake_word"),
    "wake-pocketsphinx": ("spotters", "pocketsphinx"),
}


class Row(NamedTuple):
    """For a spotter of words, `error_percent` is the mean of its keywords' miss rates."""

    name: str
    peer: str
    errors: int
    total: int
    error_percent: float
    note: str = ""


def recipe_settings(recipe: str) -> Any:
    folder = Path(__file__).parents[2] / "recipes" / recipe
    defaults = import_file(folder / "run.py", f"recipe_{recipe}").Config()
    return merged(defaults, tomllib.loads((folder / "conf.toml").read_text("utf-8")), recipe)


def rows(trials: list[str]) -> Iterator[Row]:
    for trial in trials or TRIALS:
        module, function = TRIALS[trial]
        yield from getattr(importlib.import_module(f"{__name__}.{module}"), function)()
