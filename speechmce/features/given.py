"""Features from elsewhere, such as a neural encoder's, in place of our own front end."""

from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.features.front_end import FrontEnd
from speechmce.io.feature_files import TICKS_A_SECOND, feature_shape
from speechmce.io.paths import holds_features

_TICKS_A_MILLISECOND = TICKS_A_SECOND // 1000


def given_front_end(path: Path) -> FrontEnd | None:
    """The front end that takes files like `path` as they are, or None if it is audio."""
    if not holds_features(path):
        return None
    _, columns, shift = feature_shape(path)
    step = shift / _TICKS_A_MILLISECOND
    return FrontEnd(
        kind="given", columns=columns, window_ms=step, shift_ms=step, deltas=0, normalise="global"
    )


def frame_span(path: Path, front_end: FrontEnd, start: int, stop: int | None) -> range:
    """The frames between two ticks of a file that must fit `front_end`."""
    frames, columns, shift = feature_shape(path)
    step = shift / _TICKS_A_MILLISECOND
    if columns != front_end.columns or abs(step - front_end.shift_ms) > 1e-3:
        raise SpeechMCEError(
            f"{path} has {columns} values every {step:g} ms, and the rest of the data or the model "
            f"has {front_end.columns} every {front_end.shift_ms:g} ms. Use one extractor, with a "
            'row for each frame, and state the spacing in a file named "frame_shift".'
        )
    return range(round(start / shift), frames if stop is None else min(frames, round(stop / shift)))
