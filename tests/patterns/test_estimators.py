import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from speechmce.patterns import TableClassifier
from speechmce.patterns import estimators as ours
from tests.patterns.support import cloud_table

ESTIMATORS = [
    ours.MahalanobisClassifier(),
    ours.DMDClassifier(),
    ours.DMDClassifier(plain=True),
    ours.LVQClassifier(),
    ours.LinearClassifier(),
    ours.MLPClassifier(),
]
TABLE = cloud_table()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    statuses = [result["status"] for result in check_estimator(estimator)]
    assert statuses.count("passed") > 45


def test_a_grid_search_over_a_pipeline_with_speakers(tmp_path):
    pipeline = Pipeline([("pca", PCA(5)), ("dmd", ours.DMDClassifier())])
    grid = {"dmd__ridge": np.array([0.01, 1e4]), "dmd__settings": [{"descent.step": 0.1}]}
    search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), scoring="neg_log_loss")
    search.fit(TABLE.values, TABLE.labels, groups=TABLE.speakers, dmd__groups=TABLE.speakers)
    assert search.best_params_["dmd__ridge"] == 0.01
    search.best_estimator_[-1].classifier_.save(tmp_path / "best.model")
    saved = TableClassifier.load(tmp_path / "best.model")
    assert (saved.history["speakers"], saved.history["settings"]["descent"]["step"]) == (10, 0.1)
    reduced = search.best_estimator_[0].transform(TABLE.values)
    assert saved.classify(reduced) == search.predict(TABLE.values).tolist()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ours.LVQClassifier(0), "templates"),
        (ours.MLPClassifier(criterion="perceptron"), "hidden layer"),
        (ours.DMDClassifier(settings={"descent.stepp": 1}), 'Did you mean "descent.step"'),
    ],
)
def test_a_bad_parameter_is_a_value_error(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(TABLE.values, TABLE.labels)
