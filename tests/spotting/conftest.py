import pytest
import soundfile

import speechmce
from speechmce.archive.phone_network import PhoneNetwork
from tests.spotting.search_support import add_network, train_hmms
from tests.spotting.support import KEYWORDS, QUICK, RATE, chatter, enroll_on_cepstra, recording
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
    return enroll_on_cepstra(keyword_clips, negatives, fa_per_hour=10, settings=QUICK)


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


@pytest.fixture(scope="session")
def hmm_model(tmp_path_factory):
    return train_hmms(tmp_path_factory.mktemp("phones"))


@pytest.fixture(scope="session")
def network_model(hmm_model):
    """The same, with a phone network on the tiny encoder, as `english` has on the real one."""
    return add_network(hmm_model)


@pytest.fixture
def as_english(network_model, monkeypatch):
    """Search by example and `index` then use that network."""
    network = PhoneNetwork.from_arrays(speechmce.Transcriber.load(network_model).extras)
    monkeypatch.setattr("speechmce.archive.phone_network.english_network", lambda: network)
