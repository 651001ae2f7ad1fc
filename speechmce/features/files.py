"""Features of whole recordings, written as NumPy arrays, HTK files or a Kaldi archive."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from speechmce.arrays import Floats
from speechmce.errors import SpeechMCEError, raise_together
from speechmce.features.blocks import feature_blocks
from speechmce.features.cepstra import FrontEnd
from speechmce.features.cmvn import Moments, causal_blocks, moment_sums
from speechmce.features.extractor import Extractor
from speechmce.features.precomputed import precomputed_front_end
from speechmce.io import kaldi_archives
from speechmce.io.feature_files import TICKS_A_SECOND, state_shift, write_features
from speechmce.io.outputs.atomic import is_untouched
from speechmce.io.outputs.guard import OutputGuard, OutputKind
from speechmce.io.outputs.naming import mirrored
from speechmce.io.paths import PathLike, find_audio
from speechmce.jobs import each_outcome

FeatureFormat: TypeAlias = Literal["npy", "htk", "ark"]

_FILES_A_JOB = 16
_FEATURES = OutputKind("a file of features as speechmce wrote it", is_untouched)


def _targets(sources: list[Path], out: Path, form: FeatureFormat) -> list[Path]:
    """For an archive, each is an utterance's id."""
    if form == "ark":
        ids = [Path("_".join("-".join(p.parts).split())) for p in mirrored(sources, Path(), "")]
        if len(set(ids)) < len(ids):
            raise SpeechMCEError(f"Two recordings would have the same id in {out}. Rename one.")
        return ids
    if out.suffix != f".{form}":
        return mirrored(sources, out, f".{form}")
    if len(sources) > 1:
        raise SpeechMCEError(
            f"{out} can hold one file's features, not {len(sources)}. Name a folder."
        )
    return [out]


def _moments(sources: list[Path], front_end: Extractor, jobs: int | None) -> dict[Path, Moments]:
    """A first pass, so that no features need be held. A faulty file counts for nothing."""

    def work(source: Path) -> Floats:
        return np.sum([moment_sums([block]) for block in feature_blocks(source, front_end)], axis=0)

    def group(source: Path) -> object:
        return {"global": None, "speaker": source.parent}.get(front_end.normalise, source)

    totals: dict[object, Any] = {}
    outcomes = each_outcome(work, sources, jobs, "moments", _FILES_A_JOB)
    for source, sums in zip(sources, outcomes, strict=True):
        if not isinstance(sums, SpeechMCEError):
            totals[group(source)] = totals.get(group(source), 0) + sums
    moments = {key: Moments.of_sums(total) for key, total in totals.items()}
    return {source: moments[group(source)] for source in sources if group(source) in moments}


def _normalised(source: Path, front_end: Extractor, moments: Moments | None) -> Iterator[Floats]:
    blocks = feature_blocks(source, front_end)
    if moments is None:
        return causal_blocks(blocks, front_end) if front_end.normalise == "causal" else blocks
    scale = moments.scale(front_end)
    return (((block - moments.mean) * scale).astype(np.float32) for block in blocks)


def default_front_end(audio: PathLike | Iterable[PathLike]) -> FrontEnd:
    """Mel cepstra of audio. Files of features are copied as they are."""
    given = precomputed_front_end(find_audio(audio)[0])
    return given.replace(normalise="none") if given else FrontEnd()


def extract_files(
    audio: PathLike | Iterable[PathLike],
    out: PathLike,
    front_end: Extractor | None = None,
    *,
    form: FeatureFormat | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> list[Path]:
    """Write (frames, dimensions) for each recording, and return where each is.

    Faulty files are reported after the rest are written.

    Args:
        audio: Files and folders. For normalisation by speaker, each folder is one speaker.
        out: A folder, an `.ark` file, or for one recording a `.npy` or `.htk` file.
        front_end: The default is mel cepstra. Files of features are copied as they are.
        form: "npy", "htk" or "ark". The default is the suffix of `out`, or "npy".
        force: Whether to replace files other than our own earlier features.
        jobs: Cores to use. The default is all.

    Example:
        >>> (written,) = extract_files("query.wav", "query.npy", FrontEnd(deltas=0))
        >>> np.load(written).shape[1]
        13
    """
    sources, out = list(dict.fromkeys(find_audio(audio))), Path(out)
    settings = front_end or default_front_end(sources[0])
    suffixes: dict[str, FeatureFormat] = {".npy": "npy", ".htk": "htk", ".ark": "ark"}
    form = form or suffixes.get(out.suffix, "npy")
    if form == "ark" and out.suffix != ".ark":
        out = out / "feats.ark"
    targets, shift = _targets(sources, out, form), round(settings.frame_seconds * TICKS_A_SECOND)
    guard = OutputGuard(*sources, *kaldi_archives.archives_of(sources), force=force)
    for path in [out, out.with_suffix(".scp")] if form == "ark" else targets:
        guard.check(path, _FEATURES)
    if form != "htk" and targets != [out]:
        state_shift(out.parent if form == "ark" else out, shift)

    measured = settings.normalise not in ("none", "causal")
    moments = _moments(sources, settings, jobs) if measured else {}
    target_of = dict(zip(sources, targets, strict=True))

    def work(source: Path) -> Floats | None:
        blocks = _normalised(source, settings, moments.get(source))
        if form == "ark":
            return np.concatenate(list(blocks))
        write_features(target_of[source], blocks, shift)
        return None

    faults: list[SpeechMCEError] = []

    def matrices() -> Iterator[tuple[str, Floats]]:
        outcomes = each_outcome(work, sources, jobs, "features", _FILES_A_JOB)
        for target, outcome in zip(targets, outcomes, strict=True):
            if isinstance(outcome, SpeechMCEError):
                faults.append(outcome)
            elif outcome is not None:
                yield str(target), outcome
        if len(faults) == len(sources):
            raise_together(faults)

    if form == "ark":
        targets = kaldi_archives.write_matrices(out, matrices())
    else:
        list(matrices())
    raise_together(faults)
    return targets
