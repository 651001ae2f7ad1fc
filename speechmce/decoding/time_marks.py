"""From a path's frames to seconds in a recording."""

import numpy as np

from speechmce.decoding.search import UnitPath
from speechmce.decoding.vocabulary import Vocabulary
from speechmce.features import Extractor
from speechmce.io.audio import audio_size
from speechmce.io.clips import Clip
from speechmce.io.outputs.alignments import Alignment
from speechmce.io.outputs.hypotheses import Hypothesis
from speechmce.kernels.search import SILENCE


def time_marks(
    path: UnitPath, clip: Clip, seconds: float, vocabulary: Vocabulary, front_end: Extractor
) -> Alignment:
    """The words and phones of `path`, which runs through a clip that lasts `seconds`."""
    path, start, duration = path.in_phones(vocabulary), 0.0, seconds
    if clip.start or clip.stop is not None:
        length, rate = audio_size(clip.path)
        start, duration = clip.start / rate, length / rate
    # A frame is timed by its start, as in other aligners. Timed by its centre, marks come late.
    within = path.bounds[1:-1] * front_end.frame_seconds
    # Whole milliseconds, so that a start and a duration in a file add up to the next start.
    times = np.minimum(np.round(start + np.r_[0, within, seconds], 3), duration).tolist()
    totals, bounds = path.totals.tolist(), path.bounds.tolist()

    def marked(label: str, first: int, last: int) -> Hypothesis:
        score = (totals[last + 1] - totals[first]) / (bounds[last + 1] - bounds[first])
        return Hypothesis(clip.path, label, score, times[first], times[last + 1])

    phones = [
        marked(vocabulary.units[unit], i, i)
        for i, unit in enumerate(path.units.tolist())
        if unit != SILENCE and vocabulary.has_phones
    ]
    return Alignment(clip.path, [marked(*span) for span in path.spans], phones, duration)
