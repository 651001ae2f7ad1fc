"""Where typed search keeps its arrays among a transcriber's `extras`."""

from collections.abc import Iterator
from contextlib import contextmanager

from speechmce.arrays import Arrays
from speechmce.errors import SpeechMCEError

GAINS, CONFUSABILITY = "search/gains", "search/confusability/"
POOLS = {"encoder": "search/pools/encoder/", "mfcc": "search/pools/mfcc/"}


def has(extras: Arrays, prefix: str) -> bool:
    return any(name.startswith(prefix) for name in extras)


@contextmanager
def checking(model: object) -> Iterator[None]:
    """A transcriber does not look into its extras, so damage shows only when they are used."""
    try:
        yield
    except (KeyError, ValueError, IndexError, SpeechMCEError) as error:
        raise SpeechMCEError(
            f"{model} is damaged in the part that searches ({str(error).rstrip('.')}). "
            "Copy it again, or train a new one."
        ) from error
