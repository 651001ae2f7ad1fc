"""Telling what a model file is for."""

from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.model_file import reading_model

_USES = {
    "words": "recognises words in audio. Give it audio files, or load it with Recognizer",
    "table": "classifies rows of a table. Give it a CSV file, or load it with TableClassifier",
}


def require_task(path: Path, wanted: str) -> None:
    with reading_model(path) as (metadata, _):
        task = str(metadata["task"])
    if task != wanted:
        use = _USES.get(task, f'is for the task "{task}". See `speechmce info`')
        raise SpeechMCEError(f"{path} is a model that {use}.")
