"""Reading audio as one channel of float32 samples, with full scale at 1."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.audio.decoders import Decoder, open_decoder, unreadable
from speechmce.io.audio.decoders.base import check_limits
from speechmce.io.audio.decoders.mixing import mixed, mixing_window
from speechmce.io.feature_files import TICKS_A_SECOND, feature_shape
from speechmce.io.paths import PathLike, holds_features, split_channel
from speechmce.jobs import stop_if_abandoned

_BLOCK_VALUES = 1 << 22


class Recording(NamedTuple):
    """An open audio file. `channel` counts from 1, and None mixes them all."""

    decoder: Decoder
    channel: int | None

    def _mixed(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        window = mixing_window(self.decoder.rate)
        position, last = start // window * window, stop and -(-stop // window) * window
        for block in mixed(self.decoder.blocks(position, last, size), self.decoder.rate):
            if len(wanted := block[max(0, start - position) : stop and max(0, stop - position)]):
                yield wanted
            position += len(block)

    def blocks(self, start: int, stop: int | None, size: int) -> Iterator[Floats]:
        size = max(1, min(size, _BLOCK_VALUES // self.decoder.channels))
        if self.channel is None and self.decoder.channels > 1:
            return self._mixed(start, stop, size)
        column, blocks = (self.channel or 1) - 1, self.decoder.blocks(start, stop, size)
        return (np.ascontiguousarray(block[:, column]) for block in blocks)

    def read(self, start: int = 0, stop: int | None = None) -> Floats:
        blocks = list(self.blocks(start, stop, _BLOCK_VALUES))
        return blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0, np.float32), *blocks])


@contextmanager
def opened(source: Path) -> Iterator[Recording]:
    """A file, or one channel as in `call.wav#2`. It can be read once."""
    path, channel = split_channel(source)
    if holds_features(path):
        raise SpeechMCEError(
            f"{path} holds features, and this needs audio. Give audio files, or use a model that "
            "was trained on such features."
        )
    if not path.is_file():
        raise SpeechMCEError(f"{path}: there is no such file. Check the path.")
    with closing(open_decoder(path)) as decoder:
        check_limits(path, decoder.rate, decoder.channels)
        if channel is not None and not 1 <= channel <= decoder.channels:
            raise SpeechMCEError(
                f"{path} has no channel {channel}. It has {decoder.channels}, counted from 1."
            )
        yield Recording(decoder, channel)


def audio_size(path: Path) -> tuple[int, int]:
    """The count of samples and their rate. A file of features is measured in its ticks."""
    if holds_features(path):
        frames, _, shift = feature_shape(path)
        return frames * shift, TICKS_A_SECOND
    with opened(path) as (decoder, _):
        return decoder.length(), decoder.rate


def audio_sizes(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """`audio_size` of each file. If any are faulty, all of those are named in one error."""
    sizes, faults = {}, list[SpeechMCEError]()
    for path in dict.fromkeys(paths):
        with noting(faults):
            sizes[path] = audio_size(path)
    raise_together(faults)
    return sizes


def read_audio(path: PathLike, start: int = 0, stop: int | None = None) -> tuple[Floats, int]:
    """Samples `start` to `stop`, and their rate."""
    with opened(Path(path)) as recording:
        return recording.read(start, stop), recording.decoder.rate


def audio_blocks(
    path: Path, seconds: float, start: int = 0, stop: int | None = None
) -> Iterator[tuple[Floats, int]]:
    """What `read_audio` gives, about `seconds` at a time."""
    with opened(path) as recording:
        rate, empty = recording.decoder.rate, start == 0 and stop is None
        for block in recording.blocks(start, stop, round(seconds * rate)):
            stop_if_abandoned()
            empty = False
            yield block, rate
    if empty:
        raise unreadable(path, "it holds no samples")
