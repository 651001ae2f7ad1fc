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


def _dtw(count: int, templates: int, dimensions: int, target: float = 1) -> Row:
    tokens, _ = word_like_tokens(count + templates, 9, dimensions)
    model = DTW.from_templates(tokens[count:], np.arange(templates))
    series = [token.astype(np.float64) for token in tokens]
    block = (0, count), (count, len(series))

    def theirs() -> Floats:
        distances = dtw_ndim.distance_matrix(series, block=block, compact=True, use_c=True)
        return np.reshape(distances, (count, templates)) ** 2

    name = f"DTW, {count} tokens x {templates} templates, {dimensions} dimensions"
    return compare(
        name, "dtaidistance", target, partial(model.distortions, tokens[:count]), theirs, 1e-4
    )


def _epoch(name: str, model: Discriminant, data: Examples) -> Row:
    descent, loss = Descent(prune=0.02), MCE().scaled_to(model.scores(data.patterns), data.targets)
    batches = np.array_split(np.arange(len(data)), len(data) // descent.batch)
    steps = [descent.step * unit_step(model, [data[batches[0]]], loss)] * len(batches)
    epoch = partial(run_epoch, model, data, batches, loss, steps, prune=descent.prune)
    scoring = partial(model.scores, data.patterns)
    return compare(f"MCE epoch, {name}", "our scoring pass", 1 / 3, epoch, scoring, None)


def _hmm(
    count: int, classes: int, gaussians: int, dimensions: int, targets: tuple[float, float] = (1, 1)
) -> Iterator[Row]:
    """`targets` are for scoring `count` tokens, and for Baum-Welch."""
    tokens, owners = word_like_tokens(max(count, 4 * gaussians * classes), classes, dimensions)
    model = fit_hmm(tokens, owners, HMMSettings(states=10, gaussians=gaussians, xi=1, iterations=1))
    peers, series = to_hmmlearn(model), [token.astype(np.float64) for token in tokens[:count]]

    def their_scores() -> Floats:
        return np.array([[peer.score(token) for peer in peers] for token in series])

    def their_iteration() -> Floats:
        means = []
        for target, peer in enumerate(copy.deepcopy(peers)):
            own = tokens[owners == target]
            peer._init = lambda *_: None  # Or a k-means would be timed too.
            means.append(
                peer.set_params(n_iter=1).fit(own.stacked().astype(float), own.lengths).means_
            )
        return np.reshape(means, model.means.shape)

    def our_iteration() -> Floats:
        return baum_welch(model, tokens, owners)[0].means

    shape = f"{classes} classes x {gaussians} Gaussians x {dimensions} dimensions"
    scoring = partial(model.log_likelihoods, tokens[:count]), their_scores
    yield compare(f"HMM scoring, {count} tokens, {shape}", "hmmlearn", targets[0], *scoring, 1e-4)
    name, iterations = (
        f"Baum-Welch, {len(tokens)} tokens, {shape}",
        (our_iteration, their_iteration),
    )
    yield compare(name, "hmmlearn", targets[1], *iterations, 1e-2)


def rows() -> Iterator[Row]:
    yield _dtw(100, 200, 26, target=15)
    for shape in (1, 1, 13), (100, 1, 39), (20, 1, 768), (1, 9, 26), (1, 1000, 13), (5, 50, 768):
        yield _dtw(*shape)

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    yield from _hmm(500, 9, 5, 39, targets=(200, 150))
    for size in (1, 2, 1, 13), (50, 2, 16, 39), (20, 2, 1, 768), (4, 500, 1, 13):
        yield from _hmm(*size)

    data = Examples(*word_like_tokens(2048, 9, 39))
    hmm = fit_hmm(data.patterns, data.targets, HMMSettings(states=10, gaussians=5))
    yield _epoch("HMM, 9 x 10 x 5", hmm, data)
    dtw = fit_dtw(data.patterns, data.targets, DTWSettings(templates=3, zeta=8))
    yield _epoch("DTW, 9 x 3 templates", dtw, data)
