"""A trained recogniser of isolated words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features import FrontEnd, Moments, extract, normalise
from speechmce.features.clip_features import (
    ClipFeatures,
    check_clip_length,
    check_not_silent,
    read_clip,
)
from speechmce.io.audio import PathLike, find_audio
from speechmce.io.clips import Clip, Data, read_clips
from speechmce.io.hypotheses import Hypothesis
from speechmce.io.model_file import FORMAT, reading_model, write_model
from speechmce.jobs import chunks, each
from speechmce.mce import Examples
from speechmce.models import kinds
from speechmce.scoring.classification import Evaluation
from speechmce.sequences import Sequences
from speechmce.words.tasks import require_task

_CLIPS_A_JOB = 64


@dataclass(frozen=True, eq=False)
class Recognizer:
    """Everything from audio to a label.

    moments: of the training features, for normalisation.
    labels: the name of each of the model's classes.
    history: what it was trained on, and how.
    """

    front_end: FrontEnd
    moments: Moments
    model: kinds.Model
    labels: Sequence[str]
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {self.model.dimensions, *(len(moment) for moment in self.moments)}
        if sizes != {self.front_end.dimensions} or len(self.labels) != self.model.classes:
            raise SpeechMCEError("The model does not match its front end or its labels.")

    def check_labels(self, clips: Iterable[Clip]) -> None:
        known = set(self.labels)
        unknown = {clip.label: clip for clip in clips if clip.label not in known}
        raise_together([
            SpeechMCEError(f'{clip}: the model has no label "{label}". {nearest(label, known)}')
            for label, clip in unknown.items()
        ])  # fmt: skip

    def examples(self, features: ClipFeatures) -> Examples:
        """Tokens as the model takes them, with their class numbers."""
        numbers = {label: number for number, label in enumerate(self.labels)}
        targets = [numbers[clip.label] for clip in features.token_clips()]
        return Examples(features.normalised(self.moments), targets)

    def classify(self, tokens: Sequences) -> list[tuple[str, float]]:
        """For each normalised token, the best label and its lead over the next best."""
        scores = self.model.scores(tokens)
        leads = np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1).tolist()
        return [
            (self.labels[k], lead) for k, lead in zip(scores.argmax(axis=1), leads, strict=True)
        ]

    def recognize_samples(self, samples: Floats, rate: int) -> tuple[str, float]:
        """The label and score of one channel of samples, with full scale at 1."""
        check_clip_length("The audio", len(samples) / rate, self.front_end)
        check_not_silent("The audio", np.asarray(samples))
        token = extract(samples, rate, self.front_end)
        return self.classify(normalise([token], self.front_end, prior=self.moments))[0]

    def _recognize_files(self, paths: Sequence[Path]) -> list[Hypothesis | SpeechMCEError]:
        results: list[Hypothesis | SpeechMCEError] = []
        for path in paths:
            try:
                samples, rate = read_clip(Clip(path), self.front_end), self.front_end.rate
                label, score = self.recognize_samples(samples, rate)
                results.append(Hypothesis(path, label, score, 0.0, len(samples) / rate))
            except SpeechMCEError as fault:
                results.append(fault)
        return results

    def recognize_each(
        self, audio: PathLike | Iterable[PathLike], *, jobs: int | None = None
    ) -> Iterator[Hypothesis]:
        """Like `recognize`, but yields all results before it reports any faulty files."""
        faults = []
        batches = chunks(find_audio(audio), _CLIPS_A_JOB)
        for results in each(self._recognize_files, batches, jobs, "recognize"):
            for result in results:
                if isinstance(result, SpeechMCEError):
                    faults.append(result)
                else:
                    yield result
        raise_together(faults)

    def recognize(
        self, audio: PathLike | Iterable[PathLike], *, jobs: int | None = None
    ) -> list[Hypothesis]:
        """One hypothesis for each file, and for each audio file in each folder."""
        return list(self.recognize_each(audio, jobs=jobs))

    def evaluate_features(self, features: ClipFeatures) -> Evaluation:
        guesses = self.classify(features.normalised(self.moments))
        references = [clip.label for clip in features.token_clips()]
        return Evaluation(references, [label for label, _ in guesses])

    def evaluate(self, data: Data, *, jobs: int | None = None) -> Evaluation:
        """Count the errors on labelled clips."""
        clips = read_clips(data)
        self.check_labels(clips)
        return self.evaluate_features(ClipFeatures.extract(clips, self.front_end, jobs=jobs))

    def info(self) -> dict[str, Any]:
        """The model file's metadata."""
        return {
            "format": FORMAT,
            "task": "words",
            "kind": kinds.kind_of(self.model),
            "labels": list(self.labels),
            "parameters": sum(values.size for values in self.model.parameters().values()),
            "front_end": msgspec.to_builtins(self.front_end),
            "history": self.history,
        }

    def save(self, path: PathLike) -> None:
        arrays = {f"model/{name}": array for name, array in kinds.to_arrays(self.model).items()}
        write_model(Path(path), self.info(), arrays | {"moments": np.stack(self.moments)})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        require_task(Path(path), "words")
        with reading_model(Path(path)) as (metadata, arrays):
            moments = Moments(*arrays.pop("moments"))
            fields = {name.removeprefix("model/"): array for name, array in arrays.items()}
            return cls(
                msgspec.convert(metadata["front_end"], FrontEnd),
                moments,
                kinds.from_arrays(metadata["kind"], fields),
                msgspec.convert(metadata["labels"], list[str]),
                msgspec.convert(metadata["history"], dict),
            )
