"""Aligning and decoding WAV files with the same lexicon and language model as PocketSphinx.

The speech is AN4's if it is under $SPEECHMCE_CORPORA, and else the synthetic demo's.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from pocketsphinx import Decoder

from benchmarks.harness import Row, compare
from speechmce.corpora import demo, sphinx
from speechmce.decoding.defaults import StringSettings
from speechmce.decoding.training import fit_transcriber
from speechmce.decoding.transcriber import Transcriber
from speechmce.features.feature_set import FeatureSet
from speechmce.io.arpa import read_arpa
from speechmce.io.clips import Clip
from speechmce.io.lexicon import read_lexicon
from speechmce.scoring.word_errors import WordErrors

_UTTERANCES = 24
_PEER, _TARGET = "PocketSphinx", 20


def _as_wav(clip: Clip, folder: Path) -> Clip:
    path = folder / f"{clip.path.stem}.wav"
    soundfile.write(path, *soundfile.read(clip.path, dtype="int16"))
    return clip._replace(path=path)


def _hear(decoder: Decoder, clip: Clip) -> None:
    decoder.start_utt()
    decoder.process_raw(soundfile.read(clip.path, dtype="int16")[0].tobytes(), full_utt=True)
    decoder.end_utt()


def _aligning(title: str, model: Transcriber, lexicon: Path, clips: list[Clip]) -> Iterator[Row]:
    aligner = Decoder(dict=str(lexicon), lm=None, bestpath=False, loglevel="FATAL")

    def our_marks() -> list[int]:
        return [len(found.words) for found in model.align(clips, jobs=1)]

    def their_marks(phones: bool) -> list[int]:
        """It takes one pass for the words, and another for their phones."""
        counts = []
        for clip in clips:
            aligner.set_align_text(clip.label)
            _hear(aligner, clip)
            counts.append(len(aligner.hyp().hypstr.split()))
            if phones:
                aligner.set_alignment()
                _hear(aligner, clip)
        return counts

    name = f"Aligning {title}, words and phones"
    yield compare(name, _PEER, _TARGET, our_marks, lambda: their_marks(True), 0)
    name = f"Aligning {title}, the peer's words only"
    yield compare(name, _PEER, _TARGET, our_marks, lambda: their_marks(False), 0)


def _english_rows(corpus: Path, title: str, scratch: Path) -> Iterator[Row]:
    """Two built-in English models, with the corpus's own lexicon so that nothing is fetched."""
    lexicon = sphinx.etc_file(corpus, ".dic")
    english = Transcriber.load("english", dictionary=False).using(lexicon)
    clips = [_as_wav(clip, scratch) for clip in sphinx.utterances(corpus, "test")[:_UTTERANCES]]
    yield from _aligning(f"{title} with english", english, lexicon, clips)


def _rows(corpus: Path, title: str, scratch: Path) -> Iterator[Row]:
    lexicon, lm = (sphinx.etc_file(corpus, ending) for ending in (".dic", ".lm"))
    # Augmentation and MCE would change the model's values, and not its size.
    settings = StringSettings()
    features = FeatureSet.extract(sphinx.utterances(corpus, "train"), settings.front_end, jobs=1)
    transcriber = fit_transcriber(features, read_lexicon(lexicon), read_arpa(lm), settings.units, 1)
    clips = [_as_wav(clip, scratch) for clip in sphinx.utterances(corpus, "test")[:_UTTERANCES]]
    decoder = Decoder(dict=str(lexicon), lm=str(lm), loglevel="FATAL")

    def our_strings() -> list[str]:
        return [heard.label for heard in transcriber.recognize([c.path for c in clips], jobs=1)]

    def their_strings() -> None:
        for clip in clips:
            _hear(decoder, clip)

    errors = WordErrors([clip.label for clip in clips], our_strings())
    np.testing.assert_array_less(errors.error_percent, 20)
    yield from _aligning(title, transcriber, lexicon, clips)
    yield compare(f"Decoding {title}", _PEER, _TARGET, our_strings, their_strings, None)


def rows() -> Iterator[Row]:
    an4 = Path(os.environ.get("SPEECHMCE_CORPORA") or "corpora") / "an4"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpus, title = (an4, "AN4") if an4.is_dir() else (scratch / "demo", "synthetic speech")
        if not corpus.is_dir():
            demo.synthesise(corpus, jobs=1)
        yield from _english_rows(corpus, title, scratch)
        yield from _rows(corpus, title, scratch)
