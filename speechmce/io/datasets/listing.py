"""A data set as it is being read: its sound clips, and all of its faults."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.audio import audio_size, opened
from speechmce.io.clips import Clip
from speechmce.io.datasets.overlap import overlaps
from speechmce.io.marks.recordings import channel_number
from speechmce.io.marks.spans import Entry
from speechmce.io.paths import holds_features, on_channel
from speechmce.text.transcripts import words_of
from speechmce.text.words import is_noise

_OVERSHOOT = 0.5  # Seconds by which a span may pass the end of its recording, as in Kaldi.


def composed(name: str) -> str:
    """macOS stores "é" as two characters and other systems as one."""
    return unicodedata.normalize("NFC", name)


@dataclass
class DataSet:
    """layout: how it is stored, in words.
    transcribed: whether each label is a string of words.
    phonetic: whether the labels are phones, in which case and punctuation count.
    tested: the clips that a manifest sets aside for testing. They are not among `clips`.
    unused: recordings that have no label.
    marks: the time marks that the clips came from, each under its clip's path and speaker.
    """

    source: Path
    layout: str
    transcribed: bool = False
    clips: list[Clip] = field(default_factory=list)
    tested: list[Clip] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)
    faults: list[SpeechMCEError] = field(default_factory=list)
    phonetic: bool = False
    marks: list[Entry] = field(default_factory=list, repr=False)
    _sizes: dict[Path, tuple[int, int] | None] = field(default_factory=dict, repr=False)

    @property
    def holds_strings(self) -> bool:
        """Transcripts of one word each are labels."""
        phrases = (clip.label for clip in self.clips or self.tested if " " in clip.label)
        counts = (sum(not is_noise(word) for word in words_of(text)) for text in phrases)
        return self.transcribed and any(count > 1 for count in counts)

    def part(self, *, testing: bool = False, allow_overlap: bool = False) -> list[Clip]:
        """The clips to test on, or to train on. Without a split, either is all of them."""
        if testing:
            return self.tested or self.clips
        if not self.clips:
            raise SpeechMCEError(f"{self.source} has only test rows. Mark some as train.")
        raise_together([] if allow_overlap else overlaps(self.clips, self.tested))
        return self.clips

    def fault(self, message: str) -> None:
        self.faults.append(SpeechMCEError(message))

    def size(self, path: Path, place: str = "") -> tuple[int, int] | None:
        """Samples and rate. A faulty recording is noted once, and gives None."""
        if path not in self._sizes:
            self._sizes[path] = None
            with noting(self.faults, place):
                self._sizes[path] = audio_size(path)
        return self._sizes[path]

    def span(self, place: str, clip: Clip, start: float, end: float | None) -> Clip | None:
        """`clip` between two times in seconds, if its recording has them."""
        if start == 0 and end is None:
            return clip
        if (size := self.size(clip.path, place)) is None:
            return None
        total, rate = size
        last = total / rate if end is None else end
        if start >= total / rate or last > total / rate + _OVERSHOOT:
            self.fault(
                f"{place}: this runs from {start:g} to {last:g} s, but {clip.path} lasts "
                f"{total / rate:.2f} s. Check the unit of the times, and the recording's name."
            )
        elif start >= last:
            self.fault(f"{place}: this ends at {last:g} s, and starts no earlier. Mend its times.")
        else:
            return clip._replace(start=round(start * rate), stop=min(total, round(last * rate)))
        return None

    def channel(self, place: str, path: Path, name: str, first: int) -> Path | None:
        """The channel called "A" or by a number counted from `first`. Mono has only the one."""
        if name in ("", "NA", "<NA>") or holds_features(path):
            return path
        if (number := channel_number(name, first)) is None:
            self.fault(f'{place}: "{name}" is not a channel. Write a number, A or B.')
            return None
        with noting(self.faults, place), opened(path) as recording:
            if recording.decoder.channels == 1:
                return path
        chosen = on_channel(path, number)
        return chosen if self.size(chosen, place) else None
