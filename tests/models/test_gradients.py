"""A new model gets its gradient checked by being listed here."""

import math

import numpy as np
import pytest

from speechmce.io.codec import decode_model, encode_model
from speechmce.mce import Examples, train
from speechmce.models import (
    DMDSettings,
    DTWSettings,
    HMMSettings,
    LVQSettings,
    NetworkSettings,
    PBMECSettings,
)
from speechmce.models.metric_hmm import MetricHMMSettings
from tests.support import tracks

MODELS = {
    "hmm, best path": HMMSettings(states=4, gaussians=2),
    "hmm, all paths": HMMSettings(states=7, gaussians=3, xi=1),
    "hmm, flattened paths": HMMSettings(states=4, gaussians=1, xi=0.3),
    "hmm, shared background": HMMSettings(states=3, background=True, xi=1),
    "dtw, one template": DTWSettings(),
    "dtw, nearest template": DTWSettings(templates=2, start="select"),
    "dtw, soft templates": DTWSettings(templates=7, zeta=3),
    "dtw, all paths": DTWSettings(templates=2, zeta=3, xi=4),
    "dtw, the review's steps": DTWSettings(templates=2, zeta=3, steps="asymmetric"),
    "hmm, shared metric": MetricHMMSettings(HMMSettings(states=3, background=True)),
    "hmm, a metric a state": MetricHMMSettings(HMMSettings(states=3), "state"),
    "pbmec": PBMECSettings(parts=1),
    "pbmec, shared phonemes": PBMECSettings((("a b",), ("c b", "c d"), ()), parts=2, zeta=3),
    "pbmec, detectors": PBMECSettings((("a",), ("b",), ("c",)), parts=1, lvq_steps=50),
}
FIXED_SIZE = {
    "dmd": DMDSettings(),
    "dmd, shared metric": DMDSettings(shared=True),
    "lvq, one template": LVQSettings(1),
    "lvq, nearest template": LVQSettings(3),
    "linear": NetworkSettings(()),
    "mlp": NetworkSettings((7,)),
    "mlp, two tanh layers": NetworkSettings((7, 4), "tanh"),
}
MODELS |= FIXED_SIZE


def data(settings, *arguments, **options):
    """Tracks, or for a model of fixed-size patterns their first frames."""
    tokens, targets = tracks(*arguments, **options)
    return tokens.frames[tokens.starts] if settings in FIXED_SIZE.values() else tokens, targets


def nudged(model, name, change):
    values = model.parameters()
    return model.with_parameters(values | {name: values[name] + change})


@pytest.mark.parametrize("settings", MODELS.values(), ids=MODELS)
def test_gradient_matches_finite_differences(settings):
    random = np.random.default_rng(0)
    model = settings.fit(*data(settings))
    # Away from the fitted optimum, from ties between paths and from the variance floor.
    for name, values in model.parameters().items():
        model = nudged(model, name, 0.2 * random.random(values.shape))
    tokens, _ = data(settings, 6, seed=1)
    weights = random.normal(size=(6, 3)) * (random.random((6, 3)) < 0.7)
    scores, gradient = model.differentiate(tokens)
    np.testing.assert_allclose(scores, model.scores(tokens))
    # Kernels are float32, so a step is as long as the corners between best paths allow.
    step = 2e-4 if isinstance(settings, DTWSettings) else 1e-3
    step = step if getattr(settings, "xi", math.inf) == math.inf else 1e-2
    for name, slopes in gradient(weights).items():
        for direction in np.sign(slopes), *random.normal(size=(3, *slopes.shape)):
            above, below = (
                nudged(model, name, s * direction).scores(tokens) for s in (step, -step)
            )
            measured = np.sum(weights * (above - below)) / (2 * step)
            tolerance = 5e-3 + 0.01 * np.linalg.norm(slopes)
            assert np.sum(slopes * direction) == pytest.approx(measured, 0.01, tolerance), name


@pytest.mark.parametrize("settings", MODELS.values(), ids=MODELS)
def test_mce_removes_training_errors(settings):
    tokens, targets = data(settings, 240, apart=0.15)
    model = settings.fit(tokens, targets)
    trained, _ = train(model, Examples(tokens, targets))
    before, after = ((m.scores(tokens).argmax(axis=1) != targets).sum() for m in (model, trained))
    assert after < before


@pytest.mark.parametrize("settings", MODELS.values(), ids=MODELS)
def test_arrays_hold_the_whole_model(settings):
    tokens, targets = data(settings)
    model = settings.fit(tokens, targets)
    restored = decode_model(*encode_model(model))
    np.testing.assert_array_equal(restored.scores(tokens), model.scores(tokens))
