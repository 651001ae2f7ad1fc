import pytest
import soundfile

import speechmce
from tests.spotting.support import KEYWORDS, QUICK, RATE, chatter, recording
from tests.support import write_words


@pytest.fixture(scope="session")
def keyword_clips(tmp_path_factory):
    return write_words(tmp_path_factory.mktemp("keywords"), range(6), KEYWORDS)


@pytest.fixture(scope="session")
def negatives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("negatives")
    for number in range(3):
        soundfile.write(folder / f"{number}.wav", chatter(range(200 + number, 260, 3)), RATE)
    return folder


@pytest.fixture(scope="session")
def spotter(keyword_clips, negatives):
    return speechmce.enroll(keyword_clips, negatives, fa_per_hour=10, settings=QUICK)


@pytest.fixture(scope="session")
def spotter_file(spotter, tmp_path_factory):
    path = tmp_path_factory.mktemp("spotter") / "spotter.model"
    spotter.save(path)
    return path


@pytest.fixture(scope="session")
def talk(tmp_path_factory):
    """A recording by new voices, and the label, start and end of each keyword in it."""
    samples, marks = recording(range(100, 104))
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    soundfile.write(path, samples, RATE)
    return path, marks
