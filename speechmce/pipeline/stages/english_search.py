"""The stages that give the built-in English model its phone network and its budgets."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from speechmce.archive.phone_network import PhoneMargins, PhoneNetwork
from speechmce.corpora import arctic_slt, esc10
from speechmce.decoding.transcriber import Transcriber
from speechmce.features.encoder_weights import load_encoder
from speechmce.io.clips import load_clips
from speechmce.io.outputs.alignments import Alignment
from speechmce.pipeline.experiment import Job
from speechmce.search.network_training import (
    PhoneNetworkSettings,
    fit_phone_network,
    labelled_frames,
)
from speechmce.search.training import fully_aligned, network_extras, with_budgets

HELD_OUT_READERS = "1737", "5652", "8226"


def train_network(
    job: Job, data: Path, system: Path, arctic: Path, sounds: Path, settings: PhoneNetworkSettings
) -> None:
    """Writes `extras.npz`. The HMMs label the frames, and everyday sounds count as silence."""
    model, encoder = Transcriber.load(system / "final.model"), load_encoder()
    clips = load_clips(data / "train") + arctic_slt.utterances(arctic)
    training, unseen = (
        fully_aligned(model.align(own, jobs=job.jobs), model.vocabulary)
        for own in (
            [clip for clip in clips if clip.speaker not in HELD_OUT_READERS],
            [clip for clip in clips if clip.speaker in HELD_OUT_READERS],
        )
    )
    silences = [Alignment(clip.path, [], [], 0.0) for clip in esc10.split(sounds)[0]]
    phones = model.vocabulary.phones
    data_set = labelled_frames(
        training + silences, encoder, phones, settings.augmentation, seed=job.seed, jobs=job.jobs
    )
    network = fit_phone_network(encoder, *data_set, len(phones), settings, seed=job.seed)
    # Its budgets are measured with the weights as they will be stored.
    front_end = PhoneMargins(encoder, PhoneNetwork.from_arrays(network.to_arrays()))
    extras = network_extras(model, front_end, training, unseen, seed=job.seed, jobs=job.jobs)
    np.savez(job.folder / "extras.npz", allow_pickle=False, **extras)


def add_search(job: Job, data: Path, system: Path, network: Path | None = None) -> None:
    """Writes `final.model`, with the budgets of its HMMs and with any phone network."""
    model = Transcriber.load(system / "final.model")
    if network is not None:
        model = replace(model, extras=model.extras | dict(np.load(network / "extras.npz")))
    model = with_budgets(model, load_clips(data / "train"), seed=job.seed, jobs=job.jobs)
    model.save(job.folder / "final.model")
