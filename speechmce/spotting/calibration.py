"""From a false-alarm budget to a threshold, by the scores of audio that training did not see."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.models.checks import require
from speechmce.scoring.intervals import poisson_interval, wilson_percent

LEAST_PEAKS, KEPT_PEAKS = 4, 1000
LEAST_NEGATIVE_SECONDS = 10
# The tail is fitted to so many peaks an hour, within these counts and this share of all peaks.
# Commoner ones fall off too slowly, and would put the threshold above the keyword itself.
_TAIL_AN_HOUR, _TAIL_COUNTS, _TAIL_SHARE = 25, (8, 40), 0.25
# No false alarm in T hours bounds the rate only at 3 / T, with 95% confidence.
ALARMS_TO_SHOW = 3
_SAFETY, _SPARE = 3, 0.01  # Up to so many times fewer false alarms, for this share of the tokens.


def check_budget(fa_per_hour: float) -> None:
    if not 0 < fa_per_hour < math.inf:
        raise SpeechMCEError(
            f"The budget is {fa_per_hour:g} false alarms an hour. Give a number above 0, such as 1."
        )


def enough_peaks(scores: Floats) -> Floats:
    """The scores of the peaks in negative audio, unless they are too few to set a threshold."""
    if len(scores) < LEAST_PEAKS:
        raise SpeechMCEError(
            "The negative audio is too short to set a threshold for keywords of this length. "
            "Pass more speech without the keywords as --negatives."
        )
    return scores


def check_negative_seconds(seconds: float) -> None:
    if seconds < LEAST_NEGATIVE_SECONDS:
        raise SpeechMCEError(
            f"The negative audio holds {seconds:.0f} s of sound, and no false-alarm rate can be "
            f"given from less than {LEAST_NEGATIVE_SECONDS} s. Pass speech without the keywords "
            "as --negatives: hours of it, if you can. `spot --example` needs none."
        )


def misses_nearly_everything(expected: dict[str, Any]) -> bool:
    """Whether an `expectation` has nine clips in ten missed, and enough to be sure of half."""
    clips = expected["clips"]
    return bool(clips and expected["miss_percent"] >= 90 and expected["miss_interval"][0] > 50)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What one keyword scored on unseen audio.

    false_alarms: the highest peaks in `hours` of audio without the keyword, best first.
    clips: the score of each held-out token of the keyword.
    """

    false_alarms: Floats
    hours: float
    clips: Floats

    @classmethod
    def of(cls, peaks: Floats, hours: float, clips: Floats | None = None) -> Self:
        return cls(
            -np.sort(-peaks)[:KEPT_PEAKS], float(hours), np.empty(0) if clips is None else clips
        )

    def validated(self) -> Self:
        peaks, clips, hours = self.false_alarms, self.clips, self.hours
        require("calibration", {
            "it needs finite peaks": peaks.ndim == clips.ndim == 1 and len(peaks) > 1
            and np.isfinite(peaks).all(),
            "its hours must be positive": hours > 0,
        })  # fmt: skip
        return self

    def raised(self, amount: float) -> Self:
        """As if every false alarm had scored `amount` more."""
        return replace(self, false_alarms=self.false_alarms + amount)

    def threshold(self, fa_per_hour: float) -> float:
        """The score that is passed `fa_per_hour` times an hour.

        The few highest peaks are a matter of luck, so an exponential tail stands in for them.
        """
        peaks, allowed = self.false_alarms, fa_per_hour * self.hours
        wanted = np.clip(_TAIL_AN_HOUR * self.hours, *_TAIL_COUNTS)
        tail = max(1, int(min(wanted, _TAIL_SHARE * len(peaks))))
        if allowed >= tail:
            return float(np.interp(allowed, np.arange(len(peaks)), peaks))
        return float(peaks[tail] + (peaks[:tail].mean() - peaks[tail]) * math.log(tail / allowed))

    def safe_threshold(self, fa_per_hour: float) -> float:
        """`threshold`, raised towards a fraction of the budget while that costs few misses.

        Other speakers can fire a spotter a few times as often as those that were held out.
        """
        least = self.threshold(fa_per_hour)
        spared = np.sort(self.clips[self.clips >= least])[: int(_SPARE * (len(self.clips) + 1))]
        return min(self.threshold(fa_per_hour / _SAFETY), float(spared.max(initial=least)))

    def expectation(self, threshold: float) -> dict[str, Any]:
        """What to expect at a threshold, with 95% intervals from the counts on unseen audio."""
        alarms = int(np.count_nonzero(self.false_alarms >= threshold))
        misses = int(np.count_nonzero(self.clips < threshold))
        clips = len(self.clips)
        return {
            "threshold": threshold,
            "misses": misses,
            "clips": clips,
            "miss_percent": 100 * misses / clips if clips else None,
            "miss_interval": wilson_percent(misses, clips) if clips else None,
            "false_alarms": alarms,
            "hours": self.hours,
            "fa_per_hour": alarms / self.hours,
            "fa_interval": poisson_interval(alarms, self.hours),
        }
