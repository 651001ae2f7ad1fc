"""A trained recogniser of isolated words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.arrays import Arrays, Floats
from speechmce.config import nearest
from speechmce.errors import SpeechMCEError, faults_last, noting, raise_together
from speechmce.features import Extractor, Moments, extract, normalise
from speechmce.features.feature_set import FeatureSet
from speechmce.features.reading import check_band, check_clip_length, check_not_silent, read_clip
from speechmce.io.clips import Clip, Data
from speechmce.io.codec import StoredModel
from speechmce.io.datasets import read_clips
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.io.paths import PathLike, find_audio
from speechmce.jobs import batches, each, stop_if_abandoned
from speechmce.mce import Examples
from speechmce.models.protocols import Model
from speechmce.scoring.classification import Evaluation
from speechmce.sequences import Sequences
from speechmce.text.words import WordIndex
from speechmce.words.combination import Combination, top_margins

REJECTED = "<none>"  # The label of a clip that is none of the words.


@dataclass(frozen=True, eq=False)
class Recognizer(StoredModel):
    """Everything from audio to a label.

    moments: of the training features, for normalisation.
    labels: the name of each of the model's classes.
    history: what it was trained on, and how.
    combination: the encoder and its models, if its scores are added to those of `model`.
    """

    task = "words"
    _special = ("combination",)

    front_end: Extractor
    moments: Moments
    model: Model
    labels: Sequence[str]
    history: dict[str, Any] = field(default_factory=dict)
    combination: Combination | None = None

    def __post_init__(self) -> None:
        sizes = {self.model.dimensions, *(len(moment) for moment in self.moments)}
        if sizes != {self.front_end.dimensions} or len(self.labels) != self.model.classes:
            raise SpeechMCEError("The model does not match its front end or its labels.")
        if self.combination and self.combination.model.hmm.classes <= len(self.labels):
            raise SpeechMCEError("The encoder's model does not match the labels.")

    def _encode(self) -> tuple[dict[str, Any], Arrays]:
        if self.combination is None:
            return {}, {}
        settings, arrays = self.combination.encode()
        models = self.model, self.combination.model.hmm
        size = sum(np.size(values) for own in models for values in own.parameters().values())
        threshold = self.combination.decision.threshold
        return {"parameters": size, "encoder": settings, "min_confidence": threshold}, arrays

    @classmethod
    def _decode(cls, metadata: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        if "encoder" not in metadata:
            return {}
        return {"combination": Combination.decode(metadata["encoder"], arrays)}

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

    def classify(
        self, tokens: Sequences, encoded: Sequences | None = None
    ) -> list[tuple[str, float]]:
        """For each normalised token, the best label and its score.

        A model with a `combination` also needs the encoder's frames of the same clips, and its
        score is the confidence. Any other's is the label's margin over the next best.
        """
        scores = self.model.scores(tokens)
        if self.combination is None:
            best, values = scores.argmax(axis=1), top_margins(scores)
        elif encoded is None:
            raise SpeechMCEError("This model also needs the encoder's frames. Use `evaluate`.")
        else:
            best, values = self.combination.decision(scores, self.combination.model.scores(encoded))
        return [(self.labels[k], score) for k, score in zip(best, values.tolist(), strict=True)]

    def _threshold(self, reject: bool, min_confidence: float | None) -> float:
        if not reject and min_confidence is None:
            return -np.inf
        if self.combination is None:
            raise SpeechMCEError(
                "This model gives no confidence, so it cannot reject a clip. Train one on audio "
                "with --front-end encoder."
            )
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise SpeechMCEError(f"A confidence cannot be {min_confidence}. Give one from 0 to 1.")
        if min_confidence is None and not self.combination.decision.threshold:
            raise SpeechMCEError(
                "This model has no threshold for rejecting, since none of its clips could be held "
                "out. Train it on three clips a label or more, or give --min-confidence."
            )
        return self.combination.decision.threshold if min_confidence is None else min_confidence

    def _frames(self, signal: Floats, rate: int) -> list[Floats]:
        """The front end's, and then the encoder's if there is one."""
        encoders = [self.combination.front_end] if self.combination else []
        return [extract(signal, rate, front_end) for front_end in (self.front_end, *encoders)]

    def _guesses(self, clips: list[list[Floats]], threshold: float) -> list[tuple[str, float]]:
        """From the `_frames` of each clip, which is normalised by itself."""
        tokens, *encoded = map(Sequences.of, zip(*clips, strict=True))
        guesses = self.classify(normalise(tokens, self.front_end, prior=self.moments), *encoded)
        return [(REJECTED if score < threshold else label, score) for label, score in guesses]

    def _recognize_files(
        self, threshold: float, paths: Sequence[Path]
    ) -> tuple[list[Hypothesis], list[SpeechMCEError]]:
        clips, read, faults = [], [], list[SpeechMCEError]()
        for path in paths:
            stop_if_abandoned()
            with noting(faults):
                signal = read_clip(Clip(path), self.front_end)
                clips.append(self._frames(signal, self.front_end.rate))
                read.append((path, len(signal) / self.front_end.input_rate))
        pairs = zip(read, self._guesses(clips, threshold) if clips else [], strict=True)
        return [Hypothesis(path, *best, 0.0, seconds) for (path, seconds), best in pairs], faults

    def recognize_samples(
        self,
        samples: Floats,
        rate: int,
        *,
        reject: bool = False,
        min_confidence: float | None = None,
    ) -> tuple[str, float]:
        """The label and score of one channel of samples, with full scale at 1.

        A model of features from elsewhere takes (frames, dimensions), and frames a second.
        The options are those of `recognize`.
        """
        threshold = self._threshold(reject, min_confidence)
        check_clip_length("The audio", len(samples) / rate, self.front_end)
        check_not_silent("The audio", np.asarray(samples))
        if self.front_end.takes_audio:
            check_band(None, rate, self.front_end, np.asarray(samples))
        return self._guesses([self._frames(samples, rate)], threshold)[0]

    def recognize_each(
        self,
        audio: PathLike | Iterable[PathLike],
        *,
        reject: bool = False,
        min_confidence: float | None = None,
        jobs: int | None = None,
    ) -> Iterator[Hypothesis]:
        """Like `recognize`, but yields all results before it reports any faulty files."""
        threshold = self._threshold(reject, min_confidence)
        work = partial(self._recognize_files, threshold)
        return faults_last(each(work, batches(find_audio(audio)), jobs, "recognize"))

    def recognize(
        self,
        audio: PathLike | Iterable[PathLike],
        *,
        reject: bool = False,
        min_confidence: float | None = None,
        jobs: int | None = None,
    ) -> list[Hypothesis]:
        """One hypothesis for each file, and for each audio file in each folder.

        With the encoder, a hypothesis's score is the probability that its label is right.

        Args:
            audio: Files, or folders to search for them.
            reject: Whether a clip gets the label "<none>" if that probability is below the
                threshold that training chose.
            min_confidence: Rejects at this threshold instead, from 0 to 1.
            jobs: Cores to use. The default is all.
        """
        return list(
            self.recognize_each(audio, reject=reject, min_confidence=min_confidence, jobs=jobs)
        )

    def evaluate_features(
        self, features: FeatureSet, encoded: Sequences | None = None
    ) -> Evaluation:
        guesses = self.classify(features.normalised(self.moments), encoded)
        references = [clip.label for clip in features.token_clips()]
        return Evaluation(references, [label for label, _ in guesses])

    def evaluate(self, data: Data, *, jobs: int | None = None) -> Evaluation:
        """Count the errors on labelled clips."""
        clips = self.with_known_labels(read_clips(data, testing=True))
        features, encoded = FeatureSet.extract(clips, self.front_end, jobs=jobs), None
        if self.combination:
            encoded = FeatureSet.extract(clips, self.combination.front_end, jobs=jobs).tokens
        return self.evaluate_features(features, encoded)
