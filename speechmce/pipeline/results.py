"""What a stage hands to the report: a `Result` for each system, and any `Section` of its own."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import soundfile

from speechmce.io.audio import audio_size, read_audio
from speechmce.io.clips import Clip
from speechmce.pipeline.reports.pages import data_url
from speechmce.scoring.classification import Evaluation
from speechmce.scoring.word_errors import WordErrors

_FILE = "for_report.json"
_MOST_PLAYED = 6  # For each system. The audio is inside the page, which must stay small.
_LONGEST_PLAYED = 10  # Seconds.


def playable(errors: Sequence[tuple[str, Clip]]) -> list[tuple[str, str]]:
    """The captions and audio of a few errors, taken evenly from all of them."""
    played = []
    for caption, clip in errors[:: max(1, -(-len(errors) // _MOST_PLAYED))]:
        length, rate = audio_size(clip.path)
        stop = min(clip.stop or length, length, clip.start + _LONGEST_PLAYED * rate)
        samples, file = read_audio(clip.path, clip.start, stop)[0], io.BytesIO()
        soundfile.write(file, np.clip(samples, -1, 1), rate, format="FLAC")
        played.append((f"{caption} ({clip.path.stem})", data_url("audio/flac", file.getvalue())))
    return played


class Section(msgspec.Struct, tag=True, kw_only=True):
    """A part of the page.

    rows: a table, of which the first `headings` rows are headings.
    image: a picture, as a data URL.
    figures: keys to add to the top level of `results.json`.
    """

    title: str
    note: str = ""
    rows: list[list[str]] = []
    headings: int = 1
    image: str = ""
    figures: dict[str, Any] = {}


class Result(msgspec.Struct, tag=True):
    """How one system did on the test data.

    measures: its entry in `results.json`. A dictionary within it that has the same kind of
        measures is a further test condition, such as "noise".
    name: by default, that of the stage.
    sounds: errors to listen to, from `playable`.
    curves: the learning curves of each fold.
    tokens, references, hypotheses: each test token's name, what was said and what was recognised.
    token_errors: the errors in each token, for paired tests, by condition. The main one is "".
    """

    measures: dict[str, Any]
    name: str = ""
    sounds: list[tuple[str, str]] = []
    curves: list[dict[str, Any]] = []
    tokens: list[str] = []
    references: list[str] = []
    hypotheses: list[str] = []
    token_errors: dict[str, list[int]] = {}

    @classmethod
    def of(
        cls,
        evaluation: Evaluation | WordErrors,
        *,
        clips: Sequence[Clip] = (),
        curves: Sequence[dict[str, Any]] = (),
        conditions: Mapping[str, Evaluation | WordErrors] | None = None,
        measures: Mapping[str, Any] | None = None,
        name: str = "",
    ) -> Self:
        """The result of a classifier or a decoder.

        Args:
            evaluation: What was said and recognised in each test token.
            clips: The audio of each token, if there is any.
            curves: The learning curves of each fold.
            conditions: Further evaluations of the same system, by name.
            measures: Further keys for `results.json`.
            name: The system's, if it is not the stage's.

        Example:
            >>> Result.of(Evaluation(["B", "D"], ["B", "B"])).measures["errors"]
            1
        """
        conditions = conditions or {}
        pairs = zip(evaluation.references, evaluation.hypotheses, strict=True)
        captions = [f"{said} was taken for {heard or 'nothing'}" for said, heard in pairs]
        tokens = zip(captions, clips, evaluation.token_errors, strict=False)
        further = {key: own.to_dict() for key, own in conditions.items()}
        return cls(
            evaluation.to_dict() | dict(measures or {}) | further,
            name,
            playable([(caption, clip) for caption, clip, errors in tokens if errors]),
            list(curves),
            [clip.path.stem for clip in clips],
            list(evaluation.references),
            list(evaluation.hypotheses),
            {key: own.token_errors for key, own in {"": evaluation, **conditions}.items()},
        )


def save_results(folder: Path, *items: Result | Section) -> None:
    """Leave results and sections in a stage's folder, where `report` finds them."""
    (folder / _FILE).write_bytes(msgspec.json.encode(items, enc_hook=lambda value: value.tolist()))


def load_results(*folders: Path) -> tuple[dict[str, Result], list[Section]]:
    """The results of these stages, by the systems' names, and their sections."""
    results, sections = {}, []
    for folder in folders:
        for item in msgspec.json.decode((folder / _FILE).read_bytes(), type=list[Result | Section]):
            if isinstance(item, Result):
                results[item.name or folder.name] = item
            else:
                sections.append(item)
    return results, sections
