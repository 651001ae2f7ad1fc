"""The pretrained encoder as a front end for whole clips."""

from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from speechmce.arrays import Floats
from speechmce.features.encoder import BLOCK, LAG, RATE, session_of
from speechmce.features.extractor import Extractor
from speechmce.features.resampling import resample
from speechmce.features.signal import loudest_rms, trim

_HOP = 320
_MARGIN_SECONDS = 0.1
_LEVELLED_RMS = 0.1
# Whisper learned from speech with silence around it, and makes fewer errors when it gets some.
_SILENCE_BEFORE, _SILENCE_AFTER = 1600, 4800


class ClipEncoder(Extractor, frozen=True, dict=True):
    """Whisper's first layers, with every frame attending to the whole clip.

    On single words that gives half the errors of the streaming encoder, which cannot look ahead.

    graph: an ONNX model with its weights, from `clip_encoder_graph.load_clip_encoder`.
    rate: clips are first brought to this rate, so that all of them have the same band.
    trim: whether to cut the silence around the word.
    """

    graph: bytes = b""
    rate: Annotated[int, msgspec.Meta(ge=1000, le=384_000)] = RATE
    trim: bool = True
    normalise: Literal["none", "speaker"] = "none"

    shift_ms = 1000 * _HOP / RATE
    normalise_variance = False

    def __repr__(self) -> str:
        return f"ClipEncoder({len(self.graph)} bytes, rate={self.rate}, trim={self.trim})"

    @cached_property
    def _session(self) -> Any:
        """Looking it up for each clip would compare megabytes of weights each time."""
        return session_of(self.graph)

    @property
    def dimensions(self) -> int:
        return int(self._session.get_outputs()[-1].shape[1])

    def extract(self, samples: Floats) -> Floats:
        word = trim(samples, self.rate, _MARGIN_SECONDS) if self.trim else samples
        gain = _LEVELLED_RMS / max(loudest_rms(word, self.rate), 1e-9)
        word = resample((word - word.mean()) * gain, self.rate, RATE)
        to_whole_blocks = -(_SILENCE_BEFORE + len(word) + _SILENCE_AFTER) % BLOCK
        padded = np.pad(word, (_SILENCE_BEFORE, _SILENCE_AFTER + to_whole_blocks))
        session = self._session
        inputs = {one.name: np.zeros(one.shape, np.float32) for one in session.get_inputs()[1:]}
        (frames,) = session.run(["frames"], inputs | {"samples": padded.astype(np.float32)})
        return frames[(LAG + _SILENCE_BEFORE) // _HOP :][: max(1, len(word) // _HOP)]
