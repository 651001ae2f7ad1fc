"""Recordings with their transcripts beside them. Each becomes a `Clip` labelled with its words."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from speechmce.errors import SpeechMCEError, raise_together
from speechmce.io.audio import audio_under
from speechmce.io.clips import Clip, Data, read_clips
from speechmce.io.text import read_text

_SUFFIXES = ".txt", ".TXT", ".lab"
_SEPARATORS = re.compile(r"[\s—–…，、。]+|--+")
_SENTENCE_MARKS = {"<s>", "</s>", "<sil>"}


def spelling(word: str) -> str:
    """One form for what looks the same on the page."""
    return unicodedata.normalize("NFC", word).replace("’", "'")


def words_of(text: str) -> list[str]:
    """The words of a transcript, without the punctuation around them."""
    words = []
    for token in _SEPARATORS.split(spelling(text)):
        marks = "".join(mark for mark in token if unicodedata.category(mark)[0] == "P")
        if token not in _SENTENCE_MARKS and token.strip(marks):
            words.append(token.strip(marks))
    return words


def _transcript_of(audio: Path) -> Path | None:
    return next((path for path in map(audio.with_suffix, _SUFFIXES) if path.is_file()), None)


def has_transcripts(data: Path) -> bool:
    """Whether `data` is recordings with transcripts, and not folders of labelled clips."""
    return any(map(_transcript_of, audio_under(data) if data.is_dir() else [data]))


def read_utterances(data: Data) -> list[Clip]:
    """The recordings in a folder, or one recording, or the clips given."""
    if isinstance(data, Iterable) and not isinstance(data, str):
        return [clip._replace(label=" ".join(words_of(clip.label))) for clip in read_clips(data)]
    root = Path(data)
    if not root.exists():
        raise SpeechMCEError(f"{root}: there is no such file or folder. Check the path.")
    clips, faults = [], []
    for audio in audio_under(root) if root.is_dir() else [root]:
        try:
            transcript = _transcript_of(audio)
            if transcript is None:
                name = audio.with_suffix(".txt").name
                raise SpeechMCEError(
                    f"{audio} has no transcript. Write its words in {name} beside it."
                )
            words = words_of(read_text(transcript))
            if not words:
                raise SpeechMCEError(
                    f"{transcript} has no words. Write what is said, or remove both files."
                )
            clips.append(Clip(audio, " ".join(words)))
        except SpeechMCEError as fault:
            faults.append(fault)
    raise_together(faults)
    if not clips:
        raise SpeechMCEError(
            f"{root} holds no audio. Add recordings, each with a .txt of its words."
        )
    return clips
