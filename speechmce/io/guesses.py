"""What is kept of guessed pronunciations: a lexicon for the user to correct, and a cached model."""

import hashlib
import itertools
import logging
import zipfile
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from speechmce import __version__
from speechmce.errors import SpeechMCEError
from speechmce.io.lexicon import Lexicon
from speechmce.io.outputs.atomic import is_stream, is_untouched, replacing, write_text
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.io.user_cache import cache_folder, cached_file
from speechmce.text.letter_to_sound import LetterToSound, Pronunciations

logger = logging.getLogger(__name__)

GUESSES = OutputKind("a file of guessed pronunciations that nobody has changed", is_untouched)
_HEADER = """\
;;; The lexicon lacks these words, so their pronunciations were guessed.
;;; Correct the phones, delete the lines that are wrong, and pass this file with --lexicon.
"""
_SHOWN = 10
_LEAST_CACHED = 20_000  # Words. A smaller lexicon is learned in a fifth of a second.
_CACHED_MODELS = 3  # Each takes about 20 MB, and each correction makes another lexicon.


def cached_letter_to_sound(lexicon: Pronunciations) -> LetterToSound:
    """`LetterToSound.learn`, kept in the user's cache folder under the lexicon's contents."""

    def write(path: Path) -> None:
        model = LetterToSound.learn(lexicon)
        earlier = sorted(cache_folder().glob(f"*-{name}"), key=lambda file: -file.stat().st_mtime)
        for file in earlier[_CACHED_MODELS - 1 :]:
            file.unlink(missing_ok=True)
        graphones = np.frombuffer(msgspec.json.encode(model.graphones), np.uint8)
        with replacing(path, durable=False) as stream:
            np.savez(stream, graphones=graphones, ngrams=model.ngrams, logs=model.logs)

    if len(lexicon) >= _LEAST_CACHED:
        name, contents = "letter-to-sound.npz", hashlib.sha256(msgspec.msgpack.encode(lexicon))
        with (
            suppress(SpeechMCEError, OSError, EOFError, ValueError, zipfile.BadZipFile),
            np.load(cached_file(name, (__version__, contents.digest()), write)) as arrays,
        ):
            layout = list[tuple[str, tuple[str, ...]]]
            graphones = msgspec.json.decode(arrays["graphones"].tobytes(), type=layout)
            return LetterToSound(graphones, arrays["ngrams"], arrays["logs"])
    return LetterToSound.learn(lexicon)


def guesses_path(out: Path | None) -> Path | None:
    """Where the guesses go by default: inside the folder `out`, or beside the file `out`.

    >>> guesses_path(Path("talk.TextGrid")).name
    'talk.guesses.dict'
    """
    if out is None or is_stream(out):
        return None
    if out.is_dir() or not (out.suffix or out.exists()):
        return out / "guesses.dict"
    return out.with_suffix(".guesses.dict")


def guesses_text(guesses: Lexicon) -> str:
    # A backslash keeps a word such as "#" from being taken for a comment.
    escaped = str.maketrans({mark: f"\\{mark}" for mark in '\\#;"['})
    # Numbers come last, since they have many lines each and seldom need correcting.
    in_order = sorted(guesses, key=lambda word: (not word[0].isalpha(), word.casefold()))
    return _HEADER + "".join(
        f"{word.translate(escaped)}\t{' '.join(phones)}\n"
        for word in in_order
        for phones in guesses[word]
    )


def _free_name(path: Path, guard: OutputGuard) -> Path:
    """Not even --force replaces corrections, since it was given for the command's own output."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    for name in itertools.chain([path], others):
        if not name.is_file() or is_untouched(name):
            try:
                guard.check(name, GUESSES)
            except SpeechMCEError:
                if not name.is_file():
                    raise
            else:
                break
    return name


def save_guesses(guesses: Lexicon, path: Path | None, guard: OutputGuard) -> Path | None:
    """Write the guesses, if there are any, and say so in the log. Returns the file written.

    path: where to write. If that file was edited or is an input, the name gets a number. With None,
        the guesses are only logged.
    """
    if not guesses:
        return None
    shown = list(itertools.islice(guesses, _SHOWN))
    more = f", and {len(guesses) - _SHOWN} more" * (len(guesses) > _SHOWN)
    if path is None:
        listed = ", ".join(f"{word} ({' '.join(guesses[word][0])})" for word in shown)
        logger.warning(
            "Pronunciations were guessed for %s%s. To correct them, save them with --guesses FILE.",
            listed, more,
        )  # fmt: skip
        return None
    write_text(path := _free_name(path, guard), guesses_text(guesses))
    logger.warning(
        "Pronunciations were guessed for %s%s. Correct any that are wrong in %s, and pass that "
        "file with --lexicon.", ", ".join(shown), more, path,
    )  # fmt: skip
    return path
