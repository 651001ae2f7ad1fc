"""Small speech recognisers, trained to make the fewest errors (MCE/GPD)."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from speechmce.decoding.defaults import train_strings as train_strings
    from speechmce.decoding.transcriber import Transcriber as Transcriber
    from speechmce.errors import SpeechMCEError as SpeechMCEError
    from speechmce.features.files import extract_files as extract_files
    from speechmce.features.front_end import FrontEnd as FrontEnd
    from speechmce.io.clips import Clip as Clip
    from speechmce.io.datasets import read_data as read_data
    from speechmce.jobs import cluster as cluster
    from speechmce.pipeline.data_check import check as check
    from speechmce.pipeline.recipes import run_recipe as run_recipe
    from speechmce.scoring.detections import score as score
    from speechmce.spotting.enrolment import enroll as enroll
    from speechmce.spotting.example import search_by_example as search_by_example
    from speechmce.spotting.spelling import spelled_spotter as spelled_spotter
    from speechmce.spotting.spotter import Spotter as Spotter
    from speechmce.words.defaults import train as train
    from speechmce.words.recognizer import Recognizer as Recognizer

# Imported on first use, so that `speechmce --help` does not wait for numba.
_HOMES = {
    "Clip": "io.clips",
    "FrontEnd": "features.front_end",
    "Recognizer": "words.recognizer",
    "SpeechMCEError": "errors",
    "Spotter": "spotting.spotter",
    "Transcriber": "decoding.transcriber",
    "check": "pipeline.data_check",
    "cluster": "jobs",
    "enroll": "spotting.enrolment",
    "extract_files": "features.files",
    "read_data": "io.datasets",
    "run_recipe": "pipeline.recipes",
    "score": "scoring.detections",
    "search_by_example": "spotting.example",
    "spelled_spotter": "spotting.spelling",
    "train": "words.defaults",
    "train_strings": "decoding.defaults",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'speechmce' has no attribute {name!r}")
    return getattr(importlib.import_module(f"speechmce.{_HOMES[name]}"), name)
