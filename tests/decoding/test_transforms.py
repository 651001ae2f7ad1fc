"""Each transform must undo a distortion that the test made."""

import numpy as np

from speechmce.decoding import transforms
from speechmce.decoding.search import UnitPath
from speechmce.models import HMMSettings
from speechmce.models.hmm_training import initial_hmm
from speechmce.sequences import Sequences
from tests.support import tracks

DIMENSIONS = 5


def sampled(count=6000):
    """A model of three units, frames that are drawn from it, and the Gaussian of each."""
    random = np.random.default_rng(0)
    model = initial_hmm(*tracks(dimensions=DIMENSIONS), HMMSettings(3, 2, start="kmeans"))
    shape = model.means.shape
    changes = {"means": random.normal(0, 8, shape), "log_deviations": random.normal(0, 0.5, shape)}
    model = model.with_parameters(model.parameters() | changes)
    gaussians = np.sort(random.integers(18, size=count))
    means, logs = (values.reshape(18, -1)[gaussians] for values in changes.values())
    return model, random.normal(means, np.exp(logs)).astype(np.float32), gaussians


def test_frames_are_traced_to_their_gaussians():
    model, frames, gaussians = sampled()
    bounds = np.searchsorted(gaussians, [0, 6, 12, 18])
    path = UnitPath(0.0, np.arange(3), bounds, np.zeros(4), [])
    assert np.mean(transforms.aligned_gaussians(model, frames, path) == gaussians) > 0.99


def test_a_speaker_map_undoes_an_affine_distortion():
    model, frames, gaussians = sampled()
    mixing = np.eye(DIMENSIONS) + np.random.default_rng(1).normal(0, 0.2, (DIMENSIONS, DIMENSIONS))
    heard = frames @ mixing + 2
    matrix = transforms.speaker_map(model, heard, gaussians, 0)
    assert np.abs(heard @ matrix[:-1] + matrix[-1] - frames).mean() < 0.05
    unmoved = transforms.speaker_map(model, heard, gaussians, 1e9)
    np.testing.assert_allclose(unmoved, np.eye(DIMENSIONS + 1, DIMENSIONS), atol=0.01)


def test_decorrelation_undoes_a_mixing():
    model, frames, gaussians = sampled()
    mixing = np.eye(DIMENSIONS) + np.random.default_rng(1).normal(0, 0.1, (DIMENSIONS, DIMENSIONS))
    mixed = model.with_parameters(model.parameters() | {"means": model.means @ mixing})
    turn = transforms.decorrelation(mixed, frames @ mixing, gaussians)
    np.testing.assert_allclose(mixing @ turn, np.eye(DIMENSIONS), atol=0.04)


def test_lda_finds_the_neighbour_that_tells_the_state():
    frames = np.random.default_rng(0).normal(size=(5000, 3)).astype(np.float32)
    states = (np.roll(frames[:, 1], -1) > 0).astype(np.int64)
    projection = transforms.discriminant_projection(Sequences.of([frames]), [states], 1, 2, 1)
    assert np.argwhere(np.abs(projection[..., 0]) > 0.1).tolist() == [[2, 1]]
    padded = np.pad(frames[:, :2], [(1, 1), (0, 0)], mode="edge")
    expected = sum(padded[j : j + len(frames)] @ projection[j] for j in range(3))
    np.testing.assert_allclose(transforms.project(frames, projection), expected, atol=1e-5)
