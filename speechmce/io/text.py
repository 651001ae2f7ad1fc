"""Reading a user's text file."""

import re
from collections.abc import Iterator
from pathlib import Path

from speechmce.errors import SpeechMCEError
from speechmce.io.outputs.guard import note_input

MOST_BYTES = 1 << 29
_HTK_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))")


def read_text(path: Path, *, encoding: str = "utf-8-sig") -> str:
    """UTF-8, with or without a byte-order mark, and with any line ending."""
    note_input(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise SpeechMCEError(f"{path} is over the limit of 512 MiB for text. Split it.")
        text = path.read_text(encoding=encoding)
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise SpeechMCEError(f"{path}: {error.strerror}. Check the path.") from None
    if "\0" in text:
        raise SpeechMCEError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    if (escape := text.find("\x1b[")) >= 0:
        line = text.count("\n", 0, escape) + 1
        raise SpeechMCEError(
            f"{path}, line {line} has a terminal's colour codes, which would be read as letters. "
            "Remove them, or write the file again with colour turned off."
        )
    return text


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without the spaces around them."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    return ((number, line) for number, line in lines if line)


def htk_unescaped(name: str) -> str:
    """HTK writes a quote as \\' and the bytes of other alphabets in octal."""
    if "\\" not in name:
        return name
    return _HTK_ESCAPE.sub(lambda code: code[2] or bytes([int(code[1], 8)]), name.encode()).decode()
