"""Reading a corpus that is published as bare rows of numbers."""

import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError


def read_numbers(path: Path, columns: int, opener: Callable[..., Any] = open) -> Floats:
    """Rows of `columns` numbers, parted by commas or spaces."""
    try:
        with opener(path, "rt") as file:
            return np.array(file.read().replace(",", " ").split(), float).reshape(-1, columns)
    except (OSError, ValueError, EOFError, lzma.LZMAError):
        raise SpeechMCEError(
            f"{path} is missing, or is not rows of {columns} numbers. "
            "Restore it, or delete its folder to download the corpus again."
        ) from None
