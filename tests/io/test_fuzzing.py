"""Damaged input gives our own errors and no other. Set SPEECHMCE_FUZZ_ROUNDS for a longer run."""

import contextlib
import os
import random

import numpy as np
import pytest
import soundfile

from speechmce import SpeechMCEError, read_data
from speechmce.io import kaldi_archives
from speechmce.io.arpa import read_arpa
from speechmce.io.audio import audio_size, read_audio
from speechmce.io.csv_table import CSVTable
from speechmce.io.feature_files import feature_shape, read_features, write_features
from speechmce.io.lexicon import read_lexicon
from speechmce.io.marks.nist import read_kwslist
from speechmce.io.marks.timelines import read_marks
from speechmce.io.paths import find_audio
from tests.io.test_datasets import KALDI, write
from tests.io.test_marks import SAMPLES

ROUNDS = int(os.environ.get("SPEECHMCE_FUZZ_ROUNDS", 60))
PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t \"',;:.-#\\/|*[]<>\x00\xff0"),
    b"nan", b"inf", b"-1", b"1e400", b"9" * 400, b"x" * 300, b"..", "²".encode(), "٣".encode(),
    "\u2028".encode(), b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"null", b"\\377", b"<NA>",
]  # fmt: skip


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        place = int(len(content) * chance.random() ** chance.choice([1, 3]))
        piece = chance.choice([*PIECES, b"", chance.randbytes(1), content[place : place + 20]])
        length = chance.choice([0, 1, len(piece), len(piece), 5, 20, 10**6])
        content[place : place + length] = piece
    return bytes(content)


def features(path):
    return [(feature_shape(entry), read_features(entry)) for entry in find_audio(path)]


def table(path):
    sheet = CSVTable.read(path)
    return sheet.numbers(sheet.names[1:] or sheet.names)


def data_set(path):
    return read_data(path.parent)


def audio(path):
    return audio_size(path), read_audio(path)


TEXTS = SAMPLES | KALDI | {
    "festival.lab": "separator ;\n#\n0.5 125 pau\n1.25 125 g\n",
    "list.csv": "file,label,start,end,channel,split\naudio/a.wav,go,0,1,1,train\nb c,no,,,,test\n",
    "marked/a.wav": (2, 2),
    "marked/all.ctm": "a A 0 1 go\na B 1 1 no\n",
    "said/a.wav": 1,
    "said/a.txt": "Go on, now.\n",
    "table.csv": "label;x;y\na;1,5;2\nb;;3\n",
    "frames/frame_shift": "0.02\n",
    "words.dic": ";;; note\nGO G OW1\nGO(2) G AH # rare\n",
    "words.lm": "\\data\\\n\\1-grams:\n-1 GO -0.5\n-1 </s>\n\\2-grams:\n-1 GO GO\n\\end\\\n",
    "terms.xml": '<kwlist><kw kwid="1"><kwtext>go</kwtext></kw></kwlist>',
    "found.xml": '<kwslist kwlist_filename="terms.xml"><detected_kwlist kwid="1"><kw file="a" '
    'tbeg="1" dur="1" score="1" decision="YES"/></detected_kwlist></kwslist>',
}  # fmt: skip
READERS = {
    **dict.fromkeys([*SAMPLES, "festival.lab"], read_marks),
    **dict.fromkeys(["data/wav.scp", "data/segments", "data/text", "data/utt2spk"], data_set),
    **dict.fromkeys(["marked/all.ctm", "said/a.txt"], data_set),
    **dict.fromkeys(["a.npy", "a.htk", "a.ark", "a.scp"], features),
    **dict.fromkeys(["short.wav", "short.sph", "short.flac"], audio),
    "list.csv": read_data,
    "table.csv": table,
    "frames/frame_shift": lambda path: features(path.parent),
    "words.dic": read_lexicon,
    "words.lm": read_arpa,
    "found.xml": read_kwslist,
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    root, frames = write(tmp_path_factory.mktemp("fuzz"), TEXTS), np.ones((3, 2), np.float32)
    for name in "a.npy", "a.htk", "frames/a.npy":
        write_features(root / name, [frames], 100_000)
    kaldi_archives.write_matrices(root / "a.ark", [("u", frames), ("v", frames)])
    for name, form in ("short.wav", "WAV"), ("short.sph", "NIST"), ("short.flac", "FLAC"):
        soundfile.write(root / name, np.linspace(0, 1, 50), 8000, format=form)
    return root


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_only_our_errors(name, samples):
    path, chance = samples / name, random.Random(name)
    clean = path.read_bytes()
    assert READERS[name](path) is not None
    try:
        for _ in range(ROUNDS):
            path.write_bytes(content := damaged(clean, chance))
            with contextlib.suppress(SpeechMCEError):
                READERS[name](path)
    except Exception as error:
        error.add_note(repr(content))
        raise
    finally:
        path.write_bytes(clean)


def test_a_name_too_long_for_the_file_system_is_our_error(tmp_path):
    (tmp_path / "found.xml").write_text(f'<kwslist kwlist_filename="{"x" * 5000}"/>')
    with pytest.raises(SpeechMCEError, match="needs its list of keywords"):
        read_kwslist(tmp_path / "found.xml")
