"""A trained spotter of keywords, and its file."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.codec import StoredModel, decode_model, encode_model, from_arrays, to_arrays
from speechmce.io.paths import PathLike
from speechmce.spotting.calibration import (
    ALARMS_TO_SHOW,
    Calibration,
    check_budget,
    misses_nearly_everything,
)
from speechmce.spotting.listener import Detector
from speechmce.spotting.vector_chains import KIND, VectorChains

if TYPE_CHECKING:
    from speechmce.io.outputs.hypotheses import Hypothesis

logger = logging.getLogger(__name__)


def _keywords(metadata: dict[str, Any], arrays: Arrays) -> Any:
    if metadata["kind"] == KIND:
        return VectorChains.decoded(arrays)
    from speechmce.spotting.keywords import Keywords  # Late, since it loads numba.

    chains = arrays | {"duration_scores": arrays["stay_scores"]}
    return from_arrays(Keywords, chains, scorer=decode_model(metadata, arrays, "scorer"))


@dataclass(frozen=True, eq=False)
class Spotter(Detector, StoredModel):
    """Everything from audio to detections. `enroll` makes one, and `Spotter.load` reads one.

    calibrations: what each keyword scored on audio that was held out, if any was.
    fa_per_hour: the budget that set the thresholds, if one did.
    history: what it was trained on, and how.
    """

    task = "spotter"
    _special = "keywords", "thresholds", "calibrations"

    calibrations: Sequence[Calibration] = ()
    fa_per_hour: float | None = None
    history: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        counts = {len(self.labels), len(self.thresholds), len(self.calibrations or self.labels)}
        if counts != {self.keywords.count} or self.keywords.dimensions != self.front_end.dimensions:
            raise SpeechMCEError("The model does not match its front end or its labels.")

    def at(self, fa_per_hour: float) -> Self:
        """The same models, with the thresholds for another budget."""
        check_budget(fa_per_hour)
        if not self.calibrations:
            raise SpeechMCEError(
                "This spotter was tested on no held-out audio, so it cannot keep to a budget. "
                "Make one with `enroll`."
            )
        chains = isinstance(self.keywords, VectorChains)
        rule = Calibration.threshold if chains else Calibration.safe_threshold
        thresholds = np.array([rule(own, fa_per_hour) for own in self.calibrations])
        return replace(self, thresholds=thresholds, fa_per_hour=fa_per_hour)

    def expectations(self) -> dict[str, dict[str, Any]]:
        """For each keyword, the misses and false alarms on unseen audio at its threshold."""
        rows = zip(self.labels, self.calibrations, self.thresholds.tolist(), strict=False)
        return {label: own.expectation(threshold) for label, own, threshold in rows}

    def caveats(self) -> list[str]:
        """What the expected miss rates do not cover, given who said the clips."""
        history, lines = self.history, []
        for label, speakers in history.get("speakers_of", {}).items():
            clips = history["clips"].get(label, 0)
            if label in history.get("typed", ()):
                share = "partly" if clips else "all"
                cause = f"is {share} from synthetic voices. People will be missed more often"
            elif clips == 1:
                cause = "is not known, since its one clip cannot be held out"
            elif speakers == 1:
                cause = "is from one person's clips. Other people will be missed more often"
            elif speakers is None:
                cause = "holds for voices like those in its clips. If all are one person's, "
                cause += "other people will be missed more often"
            else:
                continue
            lines.append((cause, f'"{label}"'))
        causes = {cause: [label for own, label in lines if own == cause] for cause, _ in lines}
        return [f"The miss rate of {', '.join(own)} {cause}." for cause, own in causes.items()]

    def warn_of_shortfall(self) -> None:
        """If the held-out audio is too little to show that the budget is kept."""
        budget, hours = self.fa_per_hour, min((own.hours for own in self.calibrations), default=0)
        if budget is None or hours * budget >= ALARMS_TO_SHOW:
            return
        logger.warning(
            f"To confirm a rate of {budget:g} false alarms an hour, you need at least "
            f"{ALARMS_TO_SHOW / budget:.3g} hours of negative audio, and {hours:.3g} were held "
            "out. That is too little, so the thresholds are extrapolated, and may fire many times "
            "too often or miss too much. Enroll with more --negatives."
        )

    def spot(
        self, audio: PathLike | Iterable[PathLike], *, top: int = 0, jobs: int | None = None
    ) -> list["Hypothesis"]:
        """The detections in order, and then the near misses, best first.

        Args:
            audio: Files and folders, of any length.
            top: How many near misses of each keyword to give.
            jobs: Cores to use. The default is all.
        """
        from speechmce.spotting.scan import scan  # Late, since a listener reads no files.

        return [found.hypothesis for found in scan(self, audio, top=top, jobs=jobs)]

    def save(self, path: PathLike, *, force: bool = False, allow_misses: bool = False) -> None:
        """Write the model file.

        Args:
            path: Where. It is whole or absent after a crash.
            force: Whether to replace a file that is not a model.
            allow_misses: Whether to save a spotter whose budget makes it miss nearly everything.
        """
        raise_together([
            SpeechMCEError(
                f'At {self.fa_per_hour:g} false alarms an hour, "{label}" is missed in '
                f"{found['misses']} of {found['clips']} held-out clips, so {path} was not written. "
                "Give more clips or more negatives, check that the negatives do not say the word, "
                "or raise --fa-per-hour."
            )
            for label, found in self.expectations().items()
            if self.fa_per_hour and not allow_misses and misses_nearly_everything(found)
        ])  # fmt: skip
        StoredModel.save(self, path, force=force)

    def _encode(self) -> tuple[dict[str, Any], Arrays]:
        if isinstance(self.keywords, VectorChains):
            metadata, arrays = self.keywords.encoded()
        else:
            metadata, arrays = encode_model(self.keywords.scorer, "scorer")
            arrays |= to_arrays(self.keywords, without="scorer")
            arrays["stay_scores"] = arrays.pop("duration_scores")  # Its name in format 1.
        for number, calibration in enumerate(self.calibrations):
            arrays |= to_arrays(calibration, f"calibration/{number}/")
        thresholds = dict(zip(self.labels, self.thresholds.tolist(), strict=True))
        return metadata | {"thresholds": thresholds, "expected": self.expectations()}, arrays

    @classmethod
    def _decode(cls, metadata: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        labels = metadata["labels"]
        return {
            "keywords": _keywords(metadata, arrays),
            "thresholds": np.array([float(metadata["thresholds"][label]) for label in labels]),
            "calibrations": [
                from_arrays(Calibration, arrays, f"calibration/{number}/")
                for number in range(len(labels) if metadata["expected"] else 0)
            ],
        }
