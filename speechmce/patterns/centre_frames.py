"""One frame from the middle of each token: the DMD paper's pattern."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.config import Settings
from speechmce.features import FrontEnd, extract
from speechmce.features.resampling import resample
from speechmce.io.audio import read_audio
from speechmce.io.clips import Clip
from speechmce.jobs import each_reporting_faults
from speechmce.patterns.table import Table

# Section 3: a 20 ms Hamming window at 12 kHz, and 32 LPC cepstra.
PAPER_FRAME = FrontEnd(
    kind="lpcc", rate=12_000, window_ms=20, lpc_order=16, cepstra=32, lifter=0, deltas=0
)
_CLIPS_A_JOB = 128
_CONTEXT = 0.05  # Seconds around a token, for windows that overhang it and for the resampler.


class Neighbours(Settings, frozen=True):
    """More training frames from each token. A token is only ever tested on its centre frame.

    copies: how many.
    reach: how far from the centre they may lie, as a share of the token's length.
    speed: they are played at up to 1 ± this, like other speakers.
    """

    copies: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    reach: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.15
    speed: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.05


_FRAMES_A_SPEED = 4  # Resampling costs far more than a frame, so some copies share a speed.


def _frames(clip: Clip, front_end: FrontEnd, extra: Neighbours, seed: list[int]) -> Floats:
    """The centre frame, then the copies."""
    random, length = np.random.default_rng(seed), front_end.window_length
    first = max(0, clip.start - round(_CONTEXT * front_end.rate))
    last = None if clip.stop is None else clip.stop + round(_CONTEXT * front_end.rate)
    samples, rate = read_audio(clip.path, first, last)
    span = (first + len(samples) if clip.stop is None else clip.stop) - clip.start
    places = np.r_[0.5, 0.5 + random.uniform(-extra.reach, extra.reach, extra.copies)]
    windows = []
    for copy, place in enumerate(places):
        if copy == 0 or (copy - 1) % _FRAMES_A_SPEED == 0:
            played_rate = rate * (1 + random.uniform(-extra.speed, extra.speed) if copy else 1)
            played = np.pad(resample(samples, played_rate, front_end.rate), length)
        centre = (clip.start - first + place * span) * front_end.rate / played_rate
        start = round(centre + length / 2)
        windows.append(played[start : start + length])
    end_to_end = front_end.replace(shift_ms=front_end.window_ms)
    return extract(np.concatenate(windows), front_end.rate, end_to_end)


def centre_frames(
    clips: Sequence[Clip],
    front_end: FrontEnd = PAPER_FRAME,
    neighbours: Neighbours | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
) -> Table:
    """A row for each clip's centre frame, followed by its augmented neighbours."""
    extra = neighbours or Neighbours()

    def work(number: int) -> Floats:
        return _frames(clips[number], front_end, extra, [seed, number])

    blocks = each_reporting_faults(work, range(len(clips)), jobs, "frames", _CLIPS_A_JOB)
    return Table.of(
        np.concatenate(list(blocks)),
        np.repeat([clip.label for clip in clips], 1 + extra.copies),
        np.repeat([clip.speaker or "" for clip in clips], 1 + extra.copies),
        augmented=np.tile(np.arange(1 + extra.copies) > 0, len(clips)),
    )
