"""What a person sees and hears of a spotter: saved clips, and a page of detections."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile

from speechmce import __version__
from speechmce.io.outputs.atomic import replacing, write_text
from speechmce.io.outputs.guard import OutputKind
from speechmce.io.outputs.live import rewriting
from speechmce.pipeline.reports.pages import data_url, render_page

if TYPE_CHECKING:
    from speechmce.spotting.scan import Found
    from speechmce.spotting.spotter import Spotter

MOST_ON_A_PAGE = 300
_SHOWN_NATS = 14  # About 60 dB.


def _is_page_of_detections(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(400)
    return head.startswith(b"<!doctype html>") and b"<title>Detections of " in head


PAGE = OutputKind("a page of detections by speechmce", _is_page_of_detections)


def _wav(found: "Found") -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.clip(np.asarray(found.samples), -1, 1), found.rate, format="WAV")
    return file.getvalue()


def _as_name(text: str) -> str:
    """Text that any file system takes as one name."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:50].strip(". ") or "_"


def saving_clips(detections: Iterable["Found"], folder: Path) -> Iterator["Found"]:
    """Pass detections on, saving each as `folder/LABEL/RECORDING_START.wav`. None is replaced."""
    for found in detections:
        heard, audio = found.hypothesis, _wav(found)
        source = "live" if heard.file == Path("-") else _as_name(heard.file.stem)
        stem = f"{source}_{heard.start:09.2f}{'_near-miss' * heard.near_miss}"
        path, copy = folder / _as_name(heard.label) / f"{stem}.wav", 1
        while path.exists() and path.read_bytes() != audio:
            copy += 1
            path = path.with_name(f"{stem}_{copy}.wav")
        with replacing(path, durable=False) as file:
            file.write(audio)
        yield found


def _card(found: "Found") -> dict[str, Any]:
    from matplotlib.image import imsave

    from speechmce.features.resampling import resample
    from speechmce.features.sliding_cepstra import SlidingCepstra

    heard, front_end, picture = found.hypothesis, SlidingCepstra().at_most(found.rate), io.BytesIO()
    samples = resample(np.asarray(found.samples), found.rate, front_end.rate)
    bands = front_end.log_bands(np.pad(samples, (0, front_end.bands.window_length))).T
    imsave(picture, bands, bands.max() - _SHOWN_NATS, None, "magma", "png", "lower")
    seconds = len(samples) / front_end.rate
    minutes, second = divmod(round(heard.start, 2), 60)
    return heard._asdict() | {
        "time": f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{second:05.2f}",
        "picture": data_url("image/png", picture.getvalue()),
        "audio": data_url("audio/wav", _wav(found)),
        "left": 100 * (heard.start - found.begins) / seconds,
        "width": 100 * (heard.end - heard.start) / seconds,
    }


def writing_page(
    detections: Iterable["Found"], spotter: "Spotter", path: Path, *, live: bool = False
) -> Iterator["Found"]:
    """Pass detections on, and write a page on which to see and hear them.

    The page is written at the end, and for a `live` stream also after each detection.
    """
    cards: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
    counts = {False: 0, True: 0}

    def write() -> None:
        _write_page(path, spotter, cards, counts)

    try:
        with rewriting(write) if live else nullcontext(lambda: None) as changed:
            for found in detections:
                near_miss = found.hypothesis.near_miss
                try:
                    yield found  # First, since its line of results must not wait for a picture.
                finally:
                    if counts[near_miss] < MOST_ON_A_PAGE:
                        cards[near_miss].append(_card(found))
                    counts[near_miss] += 1
                    changed()
    except Exception:
        if any(counts.values()):  # A faulty file does not cost the others their page.
            write()
        raise
    write()


def _write_page(path: Path, spotter: "Spotter", cards: object, counts: object) -> None:
    thresholds = dict(zip(spotter.labels, spotter.thresholds.tolist(), strict=True))
    model = {"labels": spotter.labels, "fa_per_hour": spotter.fa_per_hour, "thresholds": thresholds}
    page = render_page(
        "detections.html", cards=cards, counts=counts, model=model, version=__version__
    )
    write_text(path, page)
