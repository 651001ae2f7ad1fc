"""From a path's frames to seconds in a recording."""

from collections.abc import Callable

import numpy as np

from speechmce.arrays import Floats
from speechmce.decoding.search import UnitPath
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.features import Extractor
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.kernels.search import SILENCE


def time_marks(
    path: UnitPath,
    clip: Clip,
    seconds: float,
    vocabulary: Vocabulary,
    front_end: Extractor,
    score: Callable[[int, int], float] | None = None,
    lags: Floats | float = 0.0,
) -> Alignment:
    """The words and phones of `path`, which runs through a clip that lasts `seconds`.

    score: that of a mark, from its first and last phone. The default is its log-likelihood a frame.
    lags: how many seconds late each boundary between two phones is.
    """
    path = path.in_phones(vocabulary) if vocabulary.has_contexts else path
    start, duration = 0.0, seconds
    if is_span := bool(clip.start or clip.stop is not None):
        length, rate = audio_size(clip.path)
        start, duration = clip.start / rate, length / rate
    # A frame is timed by its start, as in other aligners. Timed by its centre, marks come late.
    within = path.bounds[1:-1] * front_end.frame_seconds - lags
    # Whole milliseconds, so that a start and a duration in a file add up to the next start.
    times = np.minimum(
        (start + np.concatenate([[0], within, [seconds]])).round(3), duration
    ).tolist()
    totals, bounds = path.totals.tolist(), path.bounds.tolist()

    def log_likelihood(first: int, last: int) -> float:
        return (totals[last + 1] - totals[first]) / (bounds[last + 1] - bounds[first])

    def marked(label: str, first: int, last: int) -> Hypothesis:
        value = (score or log_likelihood)(first, last)
        return Hypothesis(clip.path, label, value, times[first], times[last + 1])

    units = path.units.tolist()
    in_words = (i for _, first, last in path.spans for i in range(first, last + 1))
    phones = [
        marked(vocabulary.units[units[i]], i, i)
        for i in (in_words if vocabulary.has_phones else ())
        if units[i] != SILENCE
    ]
    words, end = [marked(*span) for span in path.spans], times[-1] if is_span else None
    return Alignment(clip.path, words, phones, duration, clip.speaker, times[0], end)
