"""CMUdict: 135,166 pronunciations of American English, in ARPAbet.

By Carnegie Mellon University, under a BSD-style licence. The one file that is read is
`cmudict.dict`.
"""

from pathlib import Path

import msgspec

from speechmce import __version__
from speechmce.corpora.locate import locate
from speechmce.corpora.reading import check_count, damaged
from speechmce.errors import SpeechMCEError
from speechmce.io.lexicon import Lexicon, read_lexicon
from speechmce.io.outputs.atomic import replacing
from speechmce.io.user_cache import cached_file

URL = "https://github.com/cmusphinx/cmudict/archive/0f8072f814306c5ee4fbf992ed853601b12c01f9.zip"
PRONUNCIATIONS = 135_166


def dictionary(folder: Path) -> Path:
    if not (path := folder / "cmudict.dict").is_file():
        raise damaged(folder, f"{path} is missing")
    return path


def verify(folder: Path) -> None:
    check_count(dictionary(folder).read_bytes().count(b"\n"), PRONUNCIATIONS, "pronunciations")


def lexicon() -> Lexicon:
    """Found or fetched like any corpus. It is parsed once, since that takes over a second."""
    source = dictionary(locate("cmudict"))

    def write(path: Path) -> None:
        with replacing(path, durable=False) as file:
            file.write(msgspec.msgpack.encode(read_lexicon(source)))

    key = __version__, source.resolve(), source.stat().st_size, source.stat().st_mtime_ns
    try:
        parsed = cached_file("cmudict.msgpack", key, write).read_bytes()
        return msgspec.msgpack.decode(parsed, type=Lexicon)
    except (SpeechMCEError, msgspec.DecodeError):  # The cache is read-only or damaged.
        return read_lexicon(source)
