import numpy as np
import pytest
import soundfile

from tests.support import WORDS, say


@pytest.fixture(scope="session")
def encoder_model(encoder_spotter, tmp_path_factory):
    encoder_spotter.save(path := tmp_path_factory.mktemp("deploy") / "wake.model")
    return path


@pytest.fixture(scope="session")
def sayings(encoder_model):
    """A recording that outlasts the encoder's 30 s of positions, and ends on a word."""
    words = [np.pad(say(word, voice), (14_000, 0)) for voice in (0, 1, 2) * 3 for word in WORDS]
    soundfile.write(
        path := encoder_model.with_name("a.wav"), np.concatenate(words)[14_000:], 16_000
    )
    assert soundfile.info(path).duration > 31
    return path
