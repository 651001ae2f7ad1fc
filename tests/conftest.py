import functools
import os
from pathlib import Path

import pytest
from hypothesis import settings

import speechmce.cli  # Before numpy, so that BLAS has one thread, as in a command.
from tests.support import write_background, write_words
from tests.tiny_encoder import random_phone_network, write_tiny_encoder

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def tiny_encoder(tmp_path_factory):
    """The folder of the tests' default encoder, which needs no network. They share one cache."""
    home = tmp_path_factory.mktemp("encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEECHMCE_ENCODER", str(write_tiny_encoder(home / "tiny")))
        patch.setenv("SPEECHMCE_CACHE", str(home / "cache"))
        # The built-in phone network takes only the real encoder's frames.
        patch.setattr("speechmce.archive.phone_network.english_network", random_phone_network)
        yield home / "tiny"


@pytest.fixture(scope="session", autouse=True)
def small_background(tmp_path_factory):
    """Puts two minutes of synthetic speech and some noises in place of the default background."""

    @functools.cache
    def clips():
        return write_background(tmp_path_factory.mktemp("background"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("speechmce.spotting.training.background.default_clips", lambda _: clips())
        yield


@pytest.fixture(scope="session")
def encoder_spotter(training_clips):
    """Of the words in `training_clips`, on the tiny encoder."""
    return speechmce.enroll(training_clips, fa_per_hour=20, settings=["variation.tokens=60"])


@pytest.fixture(scope="session")
def real_encoder():
    try:
        return speechmce.load_encoder("whisper-tiny")
    except speechmce.SpeechMCEError:
        pytest.skip("whisper-tiny cannot be fetched")


@pytest.fixture(scope="session")
def corpora():
    """A function from a corpus's name to the folder that holds it, which skips if there is none."""

    def holding(name):
        root = Path(os.environ.get("SPEECHMCE_CORPORA") or Path(__file__).parents[1] / "corpora")
        if not (root / name).is_dir():
            pytest.skip(f"{name} is not under $SPEECHMCE_CORPORA")
        return root

    return holding


@pytest.fixture(scope="session")
def training_clips(tmp_path_factory):
    return write_words(tmp_path_factory.mktemp("training"), range(3))


@pytest.fixture(scope="session")
def unseen_clips(tmp_path_factory):
    return write_words(tmp_path_factory.mktemp("unseen"), range(100, 108))


@pytest.fixture(scope="session")
def words_model(training_clips, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "words.model"
    speechmce.train(training_clips, front_end="mfcc").save(path)
    return path


@pytest.fixture
def small_cmudict(monkeypatch):
    """Lets the model "english" load with no download. It then knows only the demo's words."""
    from speechmce.corpora import cmudict, demo

    lexicon = {word.lower(): [tuple(phones.split())] for word, phones in demo.LEXICON.items()}
    monkeypatch.setattr(cmudict, "lexicon", lambda: lexicon)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process. Returns its status, output and messages."""
    from speechmce.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["speechmce", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        code = exited.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run
