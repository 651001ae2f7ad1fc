"""scikit-learn, hmmlearn and dtaidistance on the vowels and the letters."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.peers import Row, recipe_settings
from speechmce.arrays import Ints
from speechmce.corpora import an4, hillenbrand, isolet
from speechmce.corpora.locate import locate
from speechmce.features.cmvn import Moments
from speechmce.features.feature_set import FeatureSet
from speechmce.io.clips import Clip
from speechmce.models import fit_hmm
from speechmce.patterns.centre_frames import centre_frames
from speechmce.sequences import Sequences
from speechmce.training.splits import speaker_folds

_FOLDS = 5
_HMM_ITERATIONS = 10


def _row(name: str, peer: str, wrong: Sequence[Any]) -> Row:
    flags = np.concatenate(wrong)
    return Row(name, peer, int(flags.sum()), len(flags), 100 * float(flags.mean()))


def _centre_frames(name: str, clips: list[Clip]) -> Iterator[Row]:
    conf = recipe_settings("vowel")
    table = centre_frames(clips, conf.frame, conf.neighbours, jobs=1)
    folds = speaker_folds(table.speakers.tolist(), _FOLDS)
    for peer, model in {
        "logistic regression": LogisticRegression(max_iter=500),
        "scikit-learn MLP": MLPClassifier(alpha=0.1, max_iter=10, random_state=0),
    }.items():
        wrong = []
        for fold in range(_FOLDS):
            training, test = table[folds != fold], table[folds == fold].originals()
            fitted = make_pipeline(StandardScaler(), model).fit(training.values, training.labels)
            wrong.append(fitted.predict(test.values) != test.labels)
        yield _row(name, peer, wrong)


def an4_vowels() -> Iterator[Row]:
    vowels = recipe_settings("vowel").vowels
    return _centre_frames("AN4 vowels", an4.word_clips(locate("an4"), vowels, 0, "phones"))


def hillenbrand_frame() -> Iterator[Row]:
    return _centre_frames("Hillenbrand, centre frame", hillenbrand.nuclei(locate("hillenbrand")))


def _wrong_in_folds(
    clips: list[Clip], conf: Any, classify: Callable[[Sequences, Ints, Sequences], Ints]
) -> list[Any]:
    """`classify` gets the training tokens, their classes and the test tokens."""
    features, wrong = FeatureSet.extract(clips, conf.front_end, conf.augmentation, jobs=1), []
    classes = np.unique([clip.label for clip in clips], return_inverse=True)[1]
    folds = speaker_folds([clip.speaker for clip in clips], _FOLDS)
    for fold in range(_FOLDS):
        training, test = (
            features.of_clips(folds != fold),
            features.of_clips(folds == fold).originals(),
        )
        prior = Moments.of(training.tokens)
        tokens, unseen = training.normalised(prior), test.normalised(prior)
        wrong.append(classify(tokens, classes[training.sources], unseen) != classes[test.sources])
    return wrong


def hillenbrand_whole() -> Iterator[Row]:
    conf = recipe_settings("vowel").whole

    def thirds(tokens: Sequences) -> list[Any]:
        statics = (token[:, : conf.front_end.statics] for token in tokens)
        return [np.r_[*(part.mean(0) for part in np.array_split(x, 3)), len(x)] for x in statics]

    def classify(tokens: Sequences, targets: Ints, unseen: Sequences) -> Ints:
        svm = make_pipeline(StandardScaler(), SVC(C=10))
        return svm.fit(thirds(tokens), targets).predict(thirds(unseen))

    clips = hillenbrand.nuclei(locate("hillenbrand"), conf.margin_ms / 1000)
    yield _row("Hillenbrand, whole vowel", "SVM", _wrong_in_folds(clips, conf, classify))


def isolet_letters() -> Iterator[Row]:
    parts = isolet.split(locate("isolet"))
    eset = [part[np.isin(part.labels, list("BCDEGPTVZ"))] for part in parts]
    for name, (training, test) in {"ISOLET": parts, "ISOLET, E-set": eset}.items():
        svm = SVC(C=10).fit(training.values, training.labels)
        yield _row(name, "SVM", [svm.predict(test.values) != test.labels])


def _eset(peer: str, classify: Callable[[Sequences, Ints, Sequences], Ints]) -> Row:
    conf = recipe_settings("eset")
    clips = an4.word_clips(locate("an4"), conf.words, conf.margin_ms / 1000)
    return _row("AN4 E-set", peer, _wrong_in_folds(clips, conf, classify))


def eset_hmmlearn() -> Iterator[Row]:
    """hmmlearn's Baum-Welch, from a left-to-right start, which it cannot make by itself."""
    usual = recipe_settings("eset").hmm.replace(trainer="hmmlearn", iterations=_HMM_ITERATIONS)
    for gaussians in usual.gaussians, 5:
        shape = usual.replace(gaussians=gaussians)

        def classify(
            tokens: Sequences, targets: Ints, unseen: Sequences, shape: Any = shape
        ) -> Ints:
            return fit_hmm(tokens, targets, shape).scores(unseen).argmax(axis=1)

        yield _eset(f"hmmlearn, {shape.states} states x {gaussians} Gaussians", classify)


def eset_dtaidistance() -> Iterator[Row]:
    from dtaidistance.dtw_ndim import distance_fast

    def classify(tokens: Sequences, targets: Ints, unseen: Sequences) -> Ints:
        templates = [token.astype(float) for token in tokens]
        distances = [
            [distance_fast(x, own) ** 2 / max(len(x), len(own)) for own in templates]
            for x in (token.astype(float) for token in unseen)
        ]
        return targets[np.argmin(distances, axis=1)]

    yield _eset("dtaidistance, nearest neighbour", classify)
