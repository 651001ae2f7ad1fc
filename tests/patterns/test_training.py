from dataclasses import replace

import numpy as np
import pytest

from speechmce import Recognizer, SpeechMCEError
from speechmce.config import overridden
from speechmce.corpora import classics
from speechmce.mce import Examples
from speechmce.mce.measures import misclassification
from speechmce.models import NetworkSettings, fit_network
from speechmce.patterns import PRESETS, Table, TableClassifier, fit_table, training
from speechmce.patterns.perturbation import Hardening, Perturber
from tests.patterns.support import cloud_table, clouds

TRAINING, UNSEEN = cloud_table(), cloud_table(3000, seed=1)
CRITERIA = "squared", "cross-entropy", "polished"
SYSTEMS = PRESETS | {
    f"{name}-{criterion}": PRESETS[name].replace(criterion=criterion)
    for name, criteria in {"mlp": CRITERIA, "linear": (*CRITERIA, "perceptron")}.items()
    for criterion in criteria
}


@pytest.mark.parametrize("settings", SYSTEMS.values(), ids=SYSTEMS)
def test_every_system_learns_and_survives_its_file(settings, tmp_path):
    classifier = fit_table(TRAINING, settings)
    assert classifier.evaluate(UNSEEN).error_percent < 22
    classifier.save(tmp_path / "a.model")
    loaded = TableClassifier.load(tmp_path / "a.model")
    np.testing.assert_array_equal(*(c.probabilities(UNSEEN.values) for c in (loaded, classifier)))
    fit_table(TRAINING, settings).save(tmp_path / "b.model")
    assert (tmp_path / "a.model").read_bytes() == (tmp_path / "b.model").read_bytes()


@pytest.mark.parametrize("name", ["dmd", "mahalanobis", "lvq", "linear", "mlp"])
def test_probabilities_are_calibrated(name):
    # Among classes of unequal spread, a linear model's widest leads are not its safest.
    shape = {"apart": 0.5, "skew": 0.0 if name == "linear" else 0.3}
    unseen = cloud_table(6000, seed=1, **shape)
    classifier = fit_table(cloud_table(3000, **shape), name)
    sureness = classifier.probabilities(unseen.values).max(axis=1)
    right = classifier.classify(unseen.values) == unseen.labels
    for part in np.array_split(sureness.argsort(), 4):
        assert sureness[part].mean() == pytest.approx(right[part].mean(), abs=0.07)


@pytest.mark.parametrize("name", PRESETS)
def test_holes_constants_and_few_rows_give_a_sound_model(name):
    def spoiled(table):
        values = np.column_stack([table.values, np.full((len(table), 2), [0.1, np.nan])])
        values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
        return Table.of(values, table.labels)

    unseen = spoiled(cloud_table(dimensions=40, seed=1))
    classifier = fit_table(spoiled(cloud_table(24, dimensions=40)), name)
    assert classifier.evaluate(unseen).error_percent < 25
    changed = unseen.values.copy()
    changed[:, -2:] = 1e9
    np.testing.assert_array_equal(classifier.scores(changed), classifier.scores(unseen.values))


@pytest.mark.parametrize("name", PRESETS)
def test_a_table_with_no_information_gives_even_odds(name):
    classifier = fit_table(Table.of(np.ones((60, 2)), np.arange(60) % 2), name)
    np.testing.assert_allclose(classifier.probabilities([[1, 1]]), 0.5, atol=0.1)


def test_dmd_keeps_its_start_when_training_harms_unseen_speakers():
    reckless = overridden(PRESETS["dmd"], ["descent.step=30", "descent.pull=0"])
    table = cloud_table(dimensions=20, apart=0.3)
    errors = [
        fit_table(table, settings).evaluate(cloud_table(3000, dimensions=20, apart=0.3, seed=1))
        for settings in (reckless, overridden(reckless, ["descent.epochs=0"]))
    ]
    assert errors[0].errors <= errors[1].errors


def test_validation_speakers_are_unseen_and_never_augmented(monkeypatch):
    table = replace(TRAINING, augmented=np.arange(300) % 2 == 1)
    seen, tuned = [], training._tuned
    monkeypatch.setattr(training, "_tuned", lambda *given: seen.extend(given) or tuned(*given))
    fit_table(table)
    seen_rows, unseen = (
        table[np.isin(table.values[:, 0], rows.values[:, 0])] for rows in seen[1:3]
    )
    assert len(set(unseen.speakers)) == 2
    assert not set(seen_rows.speakers) & set(unseen.speakers)
    assert not unseen.augmented.any()


def test_a_push_moves_patterns_towards_the_boundary_and_not_across_it():
    patterns, targets = clouds()
    network = fit_network(patterns, targets, NetworkSettings(()))
    data = Examples(patterns, network.scores(patterns).argmax(axis=1))
    pushed = Perturber(Hardening(push=1), data, 0)(network, data)
    before, after = (
        -misclassification(network.scores(own.patterns), data.targets, np.inf)[0]
        for own in (data, pushed)
    )
    assert np.median(after / before) < 0.3
    assert np.quantile(after / before, 0.05) > -0.1


def test_overlapping_classes_do_not_drag_a_networks_boundary():
    test = classics.mixture(4000, 99)
    for seed in range(100, 110):
        classifier = fit_table(classics.mixture(1000, seed), "mlp", seed=seed - 100)
        assert classifier.evaluate(test).error_percent < 9.5


def test_a_push_keeps_to_its_share_among_close_scores():
    """The outputs of squared error are this close, and a soft measure overshot by far."""
    centres = np.random.default_rng(0).normal(size=(10, 2))
    network = fit_network(centres, np.arange(10), NetworkSettings(()))
    weights = 0.05 * np.vstack([2 * centres.T, -(centres**2).sum(axis=1)])
    network, data = replace(network, weights=weights.ravel()), Examples(centres, np.arange(10))
    pushed = Perturber(Hardening(push=0.1), data, 0)(network, data)
    assert (network.scores(pushed.patterns).argmax(axis=1) == data.targets).all()


def test_a_model_of_another_task_is_named_as_such(words_model, tmp_path):
    fit_table(TRAINING).save(tmp_path / "table.model")
    with pytest.raises(SpeechMCEError, match="is a classifier of a table"):
        Recognizer.load(tmp_path / "table.model")
    with pytest.raises(SpeechMCEError, match="is a recogniser of single words"):
        TableClassifier.load(words_model)
