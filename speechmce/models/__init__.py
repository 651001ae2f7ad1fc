"""Discriminants: each scores patterns, gives its gradient, and has a conventional start."""

from speechmce.models.dmd import DMD
from speechmce.models.dmd_training import DMDSettings, fit_dmd
from speechmce.models.dtw import DTW
from speechmce.models.dtw_training import DTWSettings, fit_dtw
from speechmce.models.hmm import HMM
from speechmce.models.hmm_training import HMMSettings, fit_hmm
from speechmce.models.lvq import LVQ, LVQSettings, fit_lvq
from speechmce.models.network import Network, NetworkSettings, fit_network
from speechmce.models.pbmec import PBMEC
from speechmce.models.pbmec_training import PBMECSettings, fit_pbmec

__all__ = [
    "DMD", "DTW", "HMM", "LVQ", "PBMEC", "DMDSettings", "DTWSettings", "HMMSettings", "LVQSettings",
    "Network", "NetworkSettings", "PBMECSettings", "fit_dmd", "fit_dtw", "fit_hmm", "fit_lvq",
    "fit_network", "fit_pbmec",
]  # fmt: skip
