"""Reading a user's text file."""

from pathlib import Path

from speechmce.errors import SpeechMCEError


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark, and with any line ending."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SpeechMCEError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SpeechMCEError(f"{path}: {error.strerror}. Check the path.") from None
