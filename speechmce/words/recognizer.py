"""A trained recogniser of isolated words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.arrays import Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features import Extractor, Moments, extract, normalise
from speechmce.features.feature_set import FeatureSet
from speechmce.features.reading import check_band, check_clip_length, check_not_silent, clip_token
from speechmce.io.clips import Clip, Data
from speechmce.io.codec import StoredModel
from speechmce.io.datasets import read_clips
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.jobs import each_reporting_faults
from speechmce.mce import Examples
from speechmce.models.protocols import Model
from speechmce.scoring.classification import Evaluation
from speechmce.sequences import Sequences
from speechmce.text.words import WordIndex


@dataclass(frozen=True, eq=False)
class Recognizer(StoredModel):
    """Everything from audio to a label.

    moments: of the training features, for normalisation.
    labels: the name of each of the model's classes.
    history: what it was trained on, and how.
    """

    task = "words"

    front_end: Extractor
    moments: Moments
    model: Model
    labels: Sequence[str]
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {self.model.dimensions, *(len(moment) for moment in self.moments)}
        if sizes != {self.front_end.dimensions} or len(self.labels) != self.model.classes:
            raise SpeechMCEError("The model does not match its front end or its labels.")

    def with_known_labels(self, clips: Iterable[Clip]) -> list[Clip]:
        """The clips with their labels as the model spells them. Any other label is refused."""
        known, index = set(self.labels), WordIndex(self.labels)
        clips = [clip._replace(label=index.find(clip.label) or clip.label) for clip in clips]
        unknown = {clip.label: clip for clip in clips if clip.label not in known}
        raise_together([
            SpeechMCEError(f'{clip}: the model has no label "{label}". {nearest(label, known)}')
            for label, clip in unknown.items()
        ])  # fmt: skip
        return clips

    def examples(self, features: FeatureSet) -> Examples:
        """Tokens as the model takes them, with their class numbers."""
        numbers = {label: number for number, label in enumerate(self.labels)}
        targets = [numbers[clip.label] for clip in features.token_clips()]
        return Examples(features.normalised(self.moments), targets)

    def classify(self, tokens: Sequences) -> list[tuple[str, float]]:
        """For each normalised token, the best label and its margin over the next best."""
        scores = self.model.scores(tokens)
        margins = np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1).tolist()
        return [(self.labels[k], m) for k, m in zip(scores.argmax(axis=1), margins, strict=True)]

    def _recognize_token(self, token: Floats) -> tuple[str, float]:
        return self.classify(normalise([token], self.front_end, prior=self.moments))[0]

    def recognize_samples(self, samples: Floats, rate: int) -> tuple[str, float]:
        """The label and score of one channel of samples, with full scale at 1.

        A model of features from elsewhere takes (frames, dimensions), and frames a second.
        """
        check_clip_length("The audio", len(samples) / rate, self.front_end)
        check_not_silent("The audio", np.asarray(samples))
        if self.front_end.takes_audio:
            check_band(None, rate, self.front_end, np.asarray(samples))
        return self._recognize_token(extract(samples, rate, self.front_end))

    def _recognize_file(self, path: Path) -> Hypothesis:
        token, seconds = clip_token(Clip(path), self.front_end)
        return Hypothesis(path, *self._recognize_token(token), 0.0, seconds)

    def recognize_each(
        self, audio: PathLike | Iterable[PathLike], *, jobs: int | None = None
    ) -> Iterator[Hypothesis]:
        """Like `recognize`, but yields all results before it reports any faulty files."""
        return each_reporting_faults(self._recognize_file, find_audio(audio), jobs, "recognize")

    def recognize(
        self, audio: PathLike | Iterable[PathLike], *, jobs: int | None = None
    ) -> list[Hypothesis]:
        """One hypothesis for each file, and for each audio file in each folder."""
        return list(self.recognize_each(audio, jobs=jobs))

    def evaluate_features(self, features: FeatureSet) -> Evaluation:
        guesses = self.classify(features.normalised(self.moments))
        references = [clip.label for clip in features.token_clips()]
        return Evaluation(references, [label for label, _ in guesses])

    def evaluate(self, data: Data, *, jobs: int | None = None) -> Evaluation:
        """Count the errors on labelled clips."""
        clips = self.with_known_labels(read_clips(data, testing=True))
        return self.evaluate_features(FeatureSet.extract(clips, self.front_end, jobs=jobs))
