import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from speechmce import run_recipe
from speechmce.config import updated
from speechmce.corpora import demo, isolet
from speechmce.patterns import PRESETS, TableClassifier, fit_table
from speechmce.pipeline.results import load_results
from speechmce.pipeline.stages.patterns import load_data

CENTRE_FRAME = ["mahalanobis", "lvq-1", "lvq-8", "lvq-16", "dmd"]
SMALL = ["protocol.count=2", "neighbours.copies=2", "frame.cepstra=12", "plain.descent.epochs=1"]
WHOLE = ["whole.augmentation.copies=0", "whole.hmm.states=3", "whole.descent.epochs=2"]


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    """Options that run a recipe on fourteen synthetic voices."""
    corpora = tmp_path_factory.mktemp("corpora")
    demo.synthesise(corpora / "an4", speakers=14)
    return {"corpus": "an4", "corpora": corpora}


def test_vowel_compares_all_systems_on_the_same_tokens(voices, tmp_path):
    systems = run_recipe("vowel", exp=tmp_path, settings=SMALL + WHOLE, **voices)["systems"]
    names = [*CENTRE_FRAME, "whole-vowel"]
    results = load_results(*(tmp_path / name for name in names))[0].values()
    assert len({(*result.tokens, *result.references) for result in results}) == 1
    assert max(systems[name]["error_percent"] for name in names) < 30
    assert systems["dmd"]["errors"] < systems["mahalanobis"]["errors"]
    assert TableClassifier.load(tmp_path / "dmd/fold0.model").history["speakers"] == 7
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r"The vowel space(.|\n)*s metric", page)


def test_the_nested_protocol_prints_the_papers_table(voices, tmp_path):
    settings = [*SMALL, "protocol.kind=nested"]
    results = run_recipe("vowel", exp=tmp_path, settings=settings, **voices)
    assert results["table"][0][1:3] == ["Design set", "Unknown set"]
    assert results["table"][1][::4] == ["mahalanobis", "16.36%"]
    assert all(results["systems"][name]["design_percent"] < 30 for name in CENTRE_FRAME)
    table, tests = load_data(tmp_path / "frames")
    assert results["systems"]["dmd"]["total"] == tests[:, ~table.augmented].any(axis=0).sum()
    for unknown in tests:
        assert len(set(table.speakers[unknown])) == 2
        assert not np.isin(table.speakers[~unknown], table.speakers[unknown]).any()
    assert TableClassifier.load(tmp_path / "dmd/fold0.model").history["speakers"] == 14 - 2 - 2


def test_tables_bear_out_the_review(skip_stages, tmp_path):
    skip_stages("mixture-mlp-.*")  # Iris has the same networks.
    systems = run_recipe("tables", exp=tmp_path)["systems"]
    assert systems["iris-linear-mce"]["published_percent"] == 4
    for task, total in {"mixture": 10_000, "iris": 150}.items():
        squared, mce = (systems[f"{task}-linear-{name}"] for name in ("squared", "mce"))
        assert (mce["total"], mce["errors"] < 0.9 * squared["errors"]) == (total, True)
    assert max(one["errors"] for name, one in systems.items() if "iris-mlp" in name) <= 9


def test_error_on_hillenbrand_does_not_regress(corpora, skip_stages, tmp_path):
    skip_stages("lvq-.*|dmd-plain|dmd-shared|plots")
    options = {"corpus": "hillenbrand", "corpora": corpora("hillenbrand"), "exp": tmp_path}
    results = run_recipe("vowel", settings=["neighbours.copies=8"], **options)
    assert results["systems"]["dmd"]["error_percent"] <= 20
    assert results["systems"]["dmd"]["errors"] < results["systems"]["dmd-start"]["errors"]
    assert results["systems"]["whole-vowel"]["error_percent"] <= 4.5


def test_error_on_isolet_does_not_regress(corpora):
    conf = tomllib.loads((Path(__file__).parents[2] / "recipes/tables/conf.toml").read_text())
    training, test = isolet.split(corpora("isolet") / "isolet")
    classifier = fit_table(training, updated(PRESETS["mlp"], conf["isolet_mlp"], "conf.toml"))
    assert classifier.evaluate(test).errors <= 53  # The SVM's. A seed is worth a few.
