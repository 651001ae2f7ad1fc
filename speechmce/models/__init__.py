"""Discriminants: each scores patterns, gives its gradient, and has a conventional start."""

from speechmce.models.dtw import DTW
from speechmce.models.dtw_training import DTWSettings, fit_dtw
from speechmce.models.hmm import HMM
from speechmce.models.hmm_training import HMMSettings, fit_hmm

__all__ = ["DTW", "HMM", "DTWSettings", "HMMSettings", "fit_dtw", "fit_hmm"]
