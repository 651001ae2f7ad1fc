"""The linear map that keyword models apply to frames, in which a word's variation is white."""

from collections.abc import Sequence

import numpy as np

from speechmce.arrays import Floats
from speechmce.kernels.tile import TILE
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.sequences import Sequences

_SHRINKAGE = 0.1  # Towards the variances of speech at large, since clips may be few.
_MOST_TOKENS = 400


def state_count(tokens: Sequences, frames_a_state: float) -> int:
    return int(np.clip(round(np.median(tokens.lengths) / frames_a_state), 3, 400))


def _covariance_within_states(tokens: Sequences) -> Floats:
    tokens = tokens[:: -(-len(tokens) // _MOST_TOKENS)]
    settings = HMMSettings(states=state_count(tokens, 3), gaussians=1, smoothing=1e6)
    model = fit_hmm(tokens, np.zeros(len(tokens), int), settings)
    found = model.statistics(tokens, np.ones((len(tokens), 1)))
    counts = np.maximum(found.counts, 1e-6)
    means, frames = model.means[:, 0] + found.offsets[:, 0] / counts, tokens.stacked().astype(float)
    return (frames.T @ frames - (counts * means).T @ means) / len(frames)


def fit_projection(words: Sequence[Sequences], speech: Floats, width: int) -> Floats:
    """Rows that act on (x, 1): the `width` directions in which speech most outvaries a sound.

    `words` holds the tokens of each keyword, and `speech` holds frames of anything.
    """
    total = np.cov(speech, rowvar=False)
    within = np.mean([_covariance_within_states(tokens) for tokens in words], axis=0)
    within += _SHRINKAGE * np.diag(total.diagonal() + within.diagonal() + 1e-6) / 2
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    rows = np.linalg.eigh(whitening @ total @ whitening.T)[1].T[::-1][:width] @ whitening
    return np.column_stack([rows, -rows @ speech.mean(axis=0)])


def project(tokens: Sequences, projection: Floats) -> Sequences:
    frames = tokens.stacked() @ projection[:, :-1].T + projection[:, -1]
    return Sequences.from_stack(frames, tokens.lengths)


def with_spare_tile(rows: Floats) -> Floats:
    """Rows as the kernels read them, which is a tile at a time from any row."""
    padded = np.zeros((*rows.shape[:-2], rows.shape[-2] + TILE, rows.shape[-1]), np.float32)
    padded[..., :-TILE, :] = rows
    return padded
