"""A recording of any length, or its features, a block at a time."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor, extract
from speechmce.features.precomputed import frame_span
from speechmce.features.resampling import resampled_blocks
from speechmce.io.audio import audio_blocks
from speechmce.io.clips import Clip
from speechmce.io.feature_files import read_features

_BLOCK_SECONDS = 60


def input_blocks(
    clip: Clip, front_end: Extractor, seconds: float
) -> Iterator[tuple[Floats, float]]:
    """Blocks of samples, or of precomputed frames, each with how many of those make a second."""
    if front_end.takes_audio:
        yield from audio_blocks(clip.path, seconds, clip.start, clip.stop)
        return
    span = frame_span(clip, front_end)
    size = max(1, front_end.frames_in(1000 * seconds))
    for first in span[::size]:
        yield read_features(clip.path, first, min(first + size, span.stop)), front_end.input_rate


def feature_blocks(path: Path, front_end: Extractor) -> Iterator[Floats]:
    """What `extract` gives for a whole file, in constant memory."""
    blocks = input_blocks(Clip(path), front_end, _BLOCK_SECONDS)
    if len(firsts := list(islice(blocks, 2))) == 1:
        try:
            return iter([extract(*firsts[0], front_end)])
        except SpeechMCEError as error:
            raise SpeechMCEError(f"{path}: {error}") from None
    begun = [chain(firsts, blocks)]

    def read() -> Iterator[Floats]:
        source = begun.pop() if begun else input_blocks(Clip(path), front_end, _BLOCK_SECONDS)
        return resampled_blocks(source, front_end.input_rate)

    return filter(len, front_end.extract_blocks(read))
