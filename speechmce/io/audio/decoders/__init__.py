"""Opening an audio file with libsndfile, or with FFmpeg for what that lacks or misreads."""

from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.audio.decoders.base import Decoder, unreadable
from speechmce.io.audio.decoders.ffmpeg import FFmpeg
from speechmce.io.audio.decoders.headers import inspect, start_and_size
from speechmce.io.audio.decoders.libsndfile import open_with_libsndfile

__all__ = ["Decoder", "open_decoder", "unreadable"]


def open_decoder(path: Path) -> Decoder:
    """The contents decide the format, whatever the file is called."""
    try:
        start, file_size = start_and_size(path)
    except PermissionError:
        raise SpeechMCEError(f"{path} may not be read. Check its rights.") from None
    if file_size == 0:
        raise unreadable(path, "it is empty")
    if inspect(path, start, file_size):
        return FFmpeg(path, to_the_end=True)
    return open_with_libsndfile(path, start) or FFmpeg(path)
