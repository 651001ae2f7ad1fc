"""DTW, HMM scoring, Baum-Welch and an MCE epoch, through the models' public methods."""

import copy
import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
from dtaidistance import dtw_ndim

from benchmarks.harness import Row, compare, word_like_tokens
from speechmce.arrays import Floats
from speechmce.mce import MCE, Descent, Discriminant, Examples
from speechmce.mce.trainer import run_epoch, unit_step
from speechmce.models import DTW, DTWSettings, HMMSettings, fit_dtw, fit_hmm
from speechmce.models.hmm_training import baum_welch
from speechmce.models.hmmlearn_bridge import to_hmmlearn


def _dtw(count: int, templates: int, target: float) -> Row:
    tokens, _ = word_like_tokens(count + templates, 9, 26)
    model = DTW.from_templates(tokens[count:], np.arange(templates))
    series = [token.astype(np.float64) for token in tokens]
    block = (0, count), (count, len(series))

    def theirs() -> Floats:
        distances = dtw_ndim.distance_matrix(series, block=block, compact=True, use_c=True)
        return np.reshape(distances, (count, templates)) ** 2

    name = f"DTW, {count} tokens x {templates} templates"
    return compare(
        name, "dtaidistance", target, partial(model.distortions, tokens[:count]), theirs, 1e-4
    )


def _epoch(name: str, model: Discriminant, data: Examples) -> Row:
    descent, loss = Descent(), MCE().scaled_to(model.scores(data.patterns), data.targets)
    batches = np.array_split(np.arange(len(data)), len(data) // descent.batch)
    steps = [descent.step * unit_step(model, [data[batches[0]]], loss)] * len(batches)
    epoch = partial(run_epoch, model, data, batches, loss, steps)
    scoring = partial(model.scores, data.patterns)
    return compare(f"MCE epoch, {name}", "our scoring pass", 1 / 3, epoch, scoring, None)


def rows() -> Iterator[Row]:
    yield _dtw(100, 200, 15)
    yield _dtw(1, 9, 1)

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    tokens, targets = word_like_tokens(500, 9, 39)
    model = fit_hmm(tokens, targets, HMMSettings(states=10, gaussians=5, xi=1, iterations=1))
    peers, series = to_hmmlearn(model), [token.astype(np.float64) for token in tokens]

    def their_scores() -> Floats:
        return np.array([[peer.score(token) for peer in peers] for token in series])

    def their_iteration() -> Floats:
        means = []
        for target, peer in enumerate(copy.deepcopy(peers)):
            own = tokens[targets == target]
            peer._init = lambda *_: None  # Or a k-means would be timed too.
            means.append(
                peer.set_params(n_iter=1).fit(own.stacked().astype(float), own.lengths).means_
            )
        return np.concatenate(means)

    def our_iteration() -> Floats:
        return baum_welch(model, tokens, targets)[0].means

    size = "500 tokens, 9 x 10 x 5"
    our_scores = partial(model.log_likelihoods, tokens)
    yield compare(f"HMM scoring, {size}", "hmmlearn", 200, our_scores, their_scores, 1e-4)
    yield compare(f"Baum-Welch, {size}", "hmmlearn", 150, our_iteration, their_iteration, 1e-2)

    data = Examples(*word_like_tokens(2048, 9, 39))
    hmm = fit_hmm(data.patterns, data.targets, HMMSettings(states=10, gaussians=5))
    yield _epoch("HMM, 9 x 10 x 5", hmm, data)
    dtw = fit_dtw(data.patterns, data.targets, DTWSettings(templates=3, zeta=8))
    yield _epoch("DTW, 9 x 3 templates", dtw, data)
