"""Features of whole audio files, written as NumPy arrays."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.extract import extract
from speechmce.features.front_end import FrontEnd
from speechmce.features.normalise import normalise
from speechmce.io.atomic import replacing
from speechmce.io.audio import PathLike, find_audio, read_audio
from speechmce.io.naming import mirrored
from speechmce.jobs import each


def _features_of(path: Path, front_end: FrontEnd) -> Floats:
    samples, rate = read_audio(path)
    try:
        return extract(samples, rate, front_end)
    except SpeechMCEError as error:
        raise SpeechMCEError(f"{path}: {error}") from None


def extract_files(
    audio: PathLike | Iterable[PathLike],
    out: PathLike,
    front_end: FrontEnd | None = None,
    *,
    jobs: int | None = None,
) -> list[Path]:
    """Write a (frames, dimensions) `.npy` file for each audio file, and return their paths.

    `out` is a folder, or for one file may end in `.npy`. For normalisation by speaker, each
    folder of audio is one speaker. Faulty files are reported after the rest are written.
    """
    sources, out, settings = find_audio(audio), Path(out), front_end or FrontEnd()
    if out.suffix == ".npy" and len(sources) > 1:
        raise SpeechMCEError(
            f"{out} can hold one file's features, not {len(sources)}. Name a folder."
        )
    targets = [out] if out.suffix == ".npy" else mirrored(sources, out, ".npy")
    # Files that are normalised together are one job.
    groups: dict[object, list[tuple[Path, Path]]] = {}
    for source, target in zip(sources, targets, strict=True):
        key = {"global": None, "speaker": source.parent}.get(settings.normalise, source)
        groups.setdefault(key, []).append((source, target))

    def write_group(group: list[tuple[Path, Path]]) -> list[SpeechMCEError]:
        tokens, faults = {}, []
        for source, target in group:
            try:
                tokens[target] = _features_of(source, settings)
            except SpeechMCEError as fault:
                faults.append(fault)
        if tokens:
            normalised = normalise(tokens.values(), settings, ["one"] * len(tokens))
            for target, features in zip(tokens, normalised, strict=True):
                with replacing(target, durable=False) as file:
                    np.save(file, features)
        return faults

    results = each(write_group, list(groups.values()), jobs, "features")
    raise_together([fault for faults in results for fault in faults])
    return targets
