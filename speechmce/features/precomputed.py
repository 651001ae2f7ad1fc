"""Precomputed features, such as another toolkit's, in place of audio."""

from pathlib import Path

from speechmce import features  # Its cepstra, and so numba, load only when they are used.
from speechmce.errors import SpeechMCEError
from speechmce.features.extractor import Extractor
from speechmce.io.clips import Clip
from speechmce.io.feature_files import TICKS_A_SECOND, feature_shape
from speechmce.io.paths import holds_features

_TICKS_A_MILLISECOND = TICKS_A_SECOND // 1000


def precomputed_front_end(path: Path) -> "features.FrontEnd | None":
    """The front end that takes files like `path` as they are, or None if it is audio."""
    if not holds_features(path):
        return None
    _, columns, shift = feature_shape(path)
    step = shift / _TICKS_A_MILLISECOND
    return features.FrontEnd(
        kind="given", columns=columns, window_ms=step, shift_ms=step, deltas=0, normalise="global"
    )


def frame_span(clip: Clip, front_end: Extractor) -> range:
    """The rows of a clip in its file of features, which must fit `front_end`."""
    frames, columns, shift = feature_shape(clip.path)
    step = shift / _TICKS_A_MILLISECOND
    if columns != front_end.statics or abs(step - front_end.shift_ms) > 1e-3:
        raise SpeechMCEError(
            f"{clip.path} has {columns} values every {step:g} ms, and the rest of the data or the "
            f"model has {front_end.statics} every {front_end.shift_ms:g} ms. Use one extractor, "
            'with a row for each frame, and state the spacing in a file named "frame_shift".'
        )
    stop = frames if clip.stop is None else min(frames, round(clip.stop / shift))
    return range(round(clip.start / shift), stop)
