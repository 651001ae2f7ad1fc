"""A trained spotter of keywords, and its file."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.live import LiveFrontEnd
from speechmce.io import model_fields
from speechmce.io.hypotheses import Hypothesis
from speechmce.io.model_file import FORMAT, reading_model, write_model
from speechmce.io.paths import PathLike
from speechmce.spotting import kinds
from speechmce.spotting.calibration import ALARMS_TO_SHOW, Calibration, check_budget
from speechmce.spotting.keywords import Keywords
from speechmce.spotting.listener import Detection, Listener
from speechmce.spotting.scanning import scan

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Spotter:
    """Everything from audio to detections.

    thresholds: for each label, the least score of a detection.
    wait: the frames for which a match must stay the best before it is reported.
    calibrations: what each keyword scored on audio that was held out, if any was.
    fa_per_hour: the budget that set the thresholds, if one did.
    history: what it was trained on, and how.
    """

    front_end: LiveFrontEnd
    keywords: Keywords
    labels: Sequence[str]
    thresholds: Floats
    wait: int
    calibrations: Sequence[Calibration] = ()
    fa_per_hour: float | None = None
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        counts = {len(self.labels), len(self.thresholds), len(self.calibrations or self.labels)}
        dimensions = self.keywords.scorer.dimensions
        if counts != {self.keywords.count} or dimensions != self.front_end.dimensions:
            raise SpeechMCEError("The model does not match its front end or its labels.")

    def at(self, fa_per_hour: float) -> Self:
        """The same models, with the thresholds for another budget."""
        check_budget(fa_per_hour)
        if not self.calibrations:
            raise SpeechMCEError(
                "This spotter was tested on no held-out audio, so it cannot keep to a budget. "
                "Make one with `enroll`."
            )
        thresholds = np.array([own.safe_threshold(fa_per_hour) for own in self.calibrations])
        return replace(self, thresholds=thresholds, fa_per_hour=fa_per_hour)

    def expectations(self) -> dict[str, dict[str, Any]]:
        """For each keyword, the misses and false alarms on unseen audio at its threshold."""
        rows = zip(self.labels, self.calibrations, self.thresholds.tolist(), strict=False)
        return {label: own.expectation(threshold) for label, own, threshold in rows}

    def warn_of_shortfall(self) -> None:
        """If the held-out audio is too little to show that the budget is kept."""
        budget, hours = self.fa_per_hour, min((own.hours for own in self.calibrations), default=0)
        if budget is None or hours * budget >= ALARMS_TO_SHOW:
            return
        logger.warning(
            f"The held-out negative audio is too little to show a budget of {budget:g} an hour: "
            f"that takes {ALARMS_TO_SHOW / budget:.3g} hours, and there are {hours:.3g}. The "
            "thresholds are extrapolated, and may fire many times too often or miss too much. "
            "Enroll with more --negatives."
        )

    def listen(self, rate: int = 16_000) -> Listener:
        """A detector for one stream of samples at `rate` Hz, or of frames if it takes those."""
        return Listener(self, rate)

    def spot_samples(self, samples: Floats, rate: int) -> list[Detection]:
        """The detections in one channel of samples, with full scale at 1."""
        listener = self.listen(rate)
        return listener.push(samples) + listener.finish()

    def spot(
        self, audio: PathLike | Iterable[PathLike], *, top: int = 0, jobs: int | None = None
    ) -> list[Hypothesis]:
        """The detections in files and folders, then each keyword's `top` near misses."""
        return [found.hypothesis for found in scan(self, audio, top=top, jobs=jobs)]

    def info(self) -> dict[str, Any]:
        """The model file's metadata."""
        return {
            "format": FORMAT,
            "task": "spotter",
            "kind": kinds.kind_of(self.keywords),
            "labels": list(self.labels),
            "parameters": sum(values.size for values in self.keywords.parameters().values()),
            "fa_per_hour": self.fa_per_hour,
            "thresholds": dict(zip(self.labels, self.thresholds.tolist(), strict=True)),
            "expected": self.expectations(),
            "wait_frames": self.wait,
            "front_end": msgspec.to_builtins(self.front_end),
            "history": self.history,
        }

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model file. A file that is not a model is replaced only with `force`."""
        arrays = kinds.to_arrays(self.keywords)
        for number, calibration in enumerate(self.calibrations):
            arrays |= model_fields.to_arrays(calibration, f"calibration/{number}/")
        write_model(Path(path), self.info(), arrays, force=force)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with reading_model(Path(path), "spotter") as (metadata, arrays):
            labels = msgspec.convert(metadata["labels"], list[str])
            budget = msgspec.convert(metadata["fa_per_hour"], float | None)
            return cls(
                msgspec.convert(metadata["front_end"], LiveFrontEnd),
                kinds.from_arrays(metadata["kind"], arrays),
                labels,
                np.array([float(metadata["thresholds"][label]) for label in labels]),
                int(metadata["wait_frames"]),
                [
                    Calibration.from_arrays(arrays, f"calibration/{number}/")
                    for number in range(len(labels) if metadata["expected"] else 0)
                ],
                budget,
                msgspec.convert(metadata["history"], dict),
            )
