"""The features of a recording of any length, a block at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soxr

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.extract import extract, levelling_gain, with_context
from speechmce.features.front_end import FrontEnd
from speechmce.features.given import frame_span
from speechmce.features.signal import loudest_rms_of_blocks
from speechmce.io.audio import audio_blocks, opened
from speechmce.io.feature_files import read_features

_BLOCK_SECONDS = 60
_GIVEN_FRAMES = 1 << 14


def _resampled(path: Path, wanted: int) -> Iterator[Floats]:
    stream, offset = None, 0.0
    for block, rate in audio_blocks(path, _BLOCK_SECONDS):
        if stream is None and rate != wanted:
            stream, offset = soxr.ResampleStream(rate, wanted, 1), float(block.mean())
        yield stream.resample_chunk(block - offset) + offset if stream else block
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True) + offset


def _statics(path: Path, front_end: FrontEnd) -> Iterator[Floats]:
    rate, gain, rest = front_end.rate, 1.0, np.empty(0, np.float32)
    if front_end.level:
        gain = levelling_gain(loudest_rms_of_blocks(_resampled(path, rate), rate))
    bare = front_end.replace(deltas=0, splice=0, level=False)
    for block in _resampled(path, rate):
        rest = np.concatenate([rest, block * gain if front_end.level else block])
        if len(rest) >= front_end.window_length:
            yield (frames := extract(rest, rate, bare))
            rest = rest[len(frames) * front_end.shift :]


def _in_context(statics: Iterable[Floats], front_end: FrontEnd) -> Iterator[Floats]:
    """Each block's last frames wait for the next block, which their deltas reach into."""
    reach = front_end.deltas * front_end.delta_reach + front_end.splice
    held, given = np.empty((0, front_end.statics), np.float32), 0
    for block in statics:
        held = np.concatenate([held, block])
        if (ready := len(held) - reach) > given:
            yield with_context(held, front_end)[given:ready]
            given = min(ready, reach)
            held = held[ready - given :]
    if len(held) > given:
        yield with_context(held, front_end)[given:]


def feature_blocks(path: Path, front_end: FrontEnd) -> Iterator[Floats]:
    """What `extract` gives for a whole file. Only trimming needs all of it in memory."""
    if front_end.kind == "given":
        firsts = frame_span(path, front_end, 0, None)[::_GIVEN_FRAMES]
        yield from _in_context((read_features(path, n, n + firsts.step) for n in firsts), front_end)
        return
    with opened(path) as recording:
        rate = recording.decoder.rate
        long = recording.decoder.length() > _BLOCK_SECONDS * rate
        streams = long and not front_end.trim and front_end.shift <= front_end.window_length
        samples = None if streams else recording.read()
    if samples is None:
        yield from _in_context(_statics(path, front_end), front_end)
        return
    try:
        yield extract(samples, rate, front_end)
    except SpeechMCEError as error:
        raise SpeechMCEError(f"{path}: {error}") from None
