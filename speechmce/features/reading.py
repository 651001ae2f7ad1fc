"""Reading a clip for a front end, and refusing one that cannot be a word or an utterance."""

import functools
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor, extract
from speechmce.features.precomputed import frame_span
from speechmce.features.quality import MEASURED_SECONDS, TELEPHONE_RATE, effective_rate
from speechmce.features.resampling import resample
from speechmce.io.audio import opened
from speechmce.io.clips import Clip
from speechmce.io.feature_files import read_features

logger = logging.getLogger(__name__)

SHORTEST_CLIP, LONGEST_CLIP = 0.05, 30.0  # Seconds.
_NOTICEABLE_LOSS = 0.8  # The share of a model's band below which audio is worth a warning.


def check_clip_length(
    name: object, seconds: float, front_end: Extractor, longest: float = LONGEST_CLIP
) -> None:
    shortest = max(SHORTEST_CLIP, front_end.window_ms / 1000 + 1 / front_end.rate)
    if seconds < shortest:
        raise SpeechMCEError(
            f"{name} is too short: it lasts {1000 * seconds:.0f} ms, and a word needs at least "
            f"{1000 * shortest:.0f} ms. Record it again or remove it."
        )
    if seconds > longest:
        raise SpeechMCEError(
            f"{name} is too long: it lasts {seconds:.0f} s, and the limit is {longest:.0f} s. "
            "Cut it into shorter pieces, each with its own label or transcript."
        )


def check_not_silent(name: object, samples: Floats) -> None:
    if samples.size == 0 or samples.min() == samples.max():
        raise SpeechMCEError(f"{name} is silent. Record it again or remove it.")


@functools.lru_cache(1024)
def _warn_of_narrow_band(place: Path | None, rate: float, top_hz: float) -> None:
    logger.warning(
        "%s reaches only %g Hz, as telephone audio does, and the model is for wide-band speech, up "
        "to %g Hz. Expect more errors on such audio, unless the model is trained on it alone. "
        "`speechmce check` names the files.",
        f"Some audio in {place.absolute()}" if place else "The audio", rate / 2, top_hz,
    )  # fmt: skip


def check_band(
    path: Path | None, rate: int, front_end: Extractor, samples: Floats | None = None
) -> None:
    """Say, once for each folder, if audio lacks much of the band that `front_end` listens to.

    With `samples`, audio that was upsampled is found too.
    """
    needed = 2 * _NOTICEABLE_LOSS * front_end.top_hz
    if samples is not None and TELEPHONE_RATE < needed <= rate:
        rate = effective_rate(samples, rate)
    if rate < needed:
        _warn_of_narrow_band(path and path.parent, rate, front_end.top_hz)


def checking_band(
    blocks: Iterable[Floats], path: Path | None, rate: int, front_end: Extractor
) -> Iterator[Floats]:
    """Pass `blocks` on as they come, and do `check_band` on their first seconds."""
    check_band(path, rate, front_end)
    rest, first, missing = iter(blocks), [np.empty(0, np.float32)], MEASURED_SECONDS * rate
    for block in rest:
        first.append(block[:missing])
        yield block
        if (missing := missing - len(block)) <= 0:
            break
    check_band(path, rate, front_end, np.concatenate(first))
    first.clear()
    yield from rest


def read_clip(clip: Clip, front_end: Extractor, longest: float = LONGEST_CLIP) -> Floats:
    """What `extract` takes: the samples at the front end's rate, or the frames that were given."""
    if not front_end.takes_audio:
        span = frame_span(clip, front_end)
        check_clip_length(clip, len(span) * front_end.shift_ms / 1000, front_end, longest)
        return read_features(clip.path, span.start, span.stop)
    with opened(clip.path) as recording:
        total, rate = recording.decoder.length(), recording.decoder.rate
        stop = total if clip.stop is None else min(clip.stop, total)
        check_clip_length(clip, max(0, stop - clip.start) / rate, front_end, longest)
        samples = recording.read(clip.start, clip.stop)
    check_clip_length(clip, len(samples) / rate, front_end, longest + 1)
    check_not_silent(clip, samples)
    check_band(clip.path, rate, front_end, samples)
    return resample(samples, rate, front_end.rate)


def clip_token(
    clip: Clip, front_end: Extractor, longest: float = LONGEST_CLIP
) -> tuple[Floats, float]:
    """A clip's features before normalisation, and its length in seconds."""
    signal = read_clip(clip, front_end, longest)
    return extract(signal, front_end.rate, front_end), len(signal) / front_end.input_rate
