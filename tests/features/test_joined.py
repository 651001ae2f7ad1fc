import numpy as np
import pytest

from speechmce import SpeechMCEError, load_encoder
from speechmce.features import FrontEnd
from speechmce.features.joined import Joined
from speechmce.features.sliding_cepstra import SlidingCepstra

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 100_123).astype(np.float32)


@pytest.fixture
def joined():
    return Joined(SlidingCepstra(), load_encoder(shift_ms=20), context=1, stride=4)


def test_each_frame_gets_the_coarse_one_that_holds_its_middle(joined):
    fine, coarse = joined.fine.extract(SAMPLES), joined.coarse.extract(SAMPLES)
    rows = ((160 * np.arange(len(fine)) + 200) // 320).clip(max=len(coarse) - 1)
    both, frames = np.hstack([fine, coarse[rows]]), joined.extract(SAMPLES)
    np.testing.assert_allclose(frames[4:-4], np.hstack([both[:-8], both[4:-4], both[8:]]), 0, 1e-4)
    assert frames.shape == (len(fine), joined.dimensions)


def test_chunks_and_a_late_start_give_the_same_frames(joined):
    whole, stream = joined.extract(SAMPLES), joined.stream()
    chunks = [stream.push(chunk) for chunk in np.array_split(SAMPLES, 333)]
    np.testing.assert_allclose(
        np.vstack([*chunks, stream.push(SAMPLES[:0], last=True)]), whole, 0, 1e-4
    )
    first, past = 3 * joined.period, joined.context_frames[0]
    late = joined.stream_from(first).push(SAMPLES[first:], last=True)[past:]
    assert len(late) > 100
    np.testing.assert_allclose(late, whole[first // joined.shift + past :], 0, 1e-4)


def test_two_rates_are_refused():
    with pytest.raises(SpeechMCEError, match="16000 and 8000 Hz"):
        Joined(FrontEnd(), FrontEnd(rate=8000))
