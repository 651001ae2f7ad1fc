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
from speechmce.arrays import Floats
from speechmce.io.outputs.atomic import replacing, write_text
from speechmce.io.outputs.guard import OutputKind
from speechmce.io.outputs.hypotheses import Hypothesis, result_line
from speechmce.io.outputs.live import rewriting
from speechmce.pipeline.reports.pages import data_url, render_page

if TYPE_CHECKING:
    from speechmce.spotting.found import Found
    from speechmce.spotting.spotter import Spotter

MOST_ON_A_PAGE = 300
_SHOWN_DECIBELS = 60
_SHOWN_RATE = 16_000
_WINDOW = 0.012  # Seconds.
_MOST_COLUMNS = 300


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


def _spectrogram(samples: Floats, rate: int) -> bytes:
    """From 0 Hz to half the `rate`. The page draws the axes, in a twentieth of librosa's time."""
    from matplotlib.image import imsave

    window, picture = round(_WINDOW * rate), io.BytesIO()
    emphasised = np.pad(np.diff(samples, prepend=0), window // 2)
    step = max(window // 4, len(samples) // _MOST_COLUMNS)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, window)[::step]
    decibels = 20 * np.log10(abs(np.fft.rfft(frames * np.hanning(window))).T + 1e-9)
    # Few shades make a small file.
    shades = np.round(np.maximum(decibels - decibels.max(), -_SHOWN_DECIBELS) / 4)
    imsave(picture, shades, cmap="magma", format="png", origin="lower")
    return picture.getvalue()


def _ticks(start: float, stop: float, unit: str) -> list[tuple[float, str]]:
    """Round values, each with its place in percent."""
    from matplotlib.ticker import MaxNLocator

    values = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(start, stop)
    shown = (float(value) for value in values if start <= value <= stop)
    return [(100 * (value - start) / (stop - start), f"{value:.8g} {unit}") for value in shown]


def _row(heard: Hypothesis) -> dict[str, Any]:
    line = result_line(heard, "csv", timed=True, more={"near_miss": heard.near_miss})
    fields = {"file": str(heard.file), "label": heard.label, "line": line.removesuffix("\n")}
    return fields | {"score": float(np.nan_to_num(heard.score)), "start": float(heard.start)}


def _card(found: "Found", row: int) -> dict[str, Any]:
    from speechmce.features.resampling import resample

    heard, rate = found.hypothesis, min(found.rate, _SHOWN_RATE)
    samples = resample(np.asarray(found.samples), found.rate, rate)
    seconds = len(samples) / rate
    minutes, second = divmod(round(heard.start, 2), 60)
    return heard._asdict() | {
        "time": f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{second:05.2f}",
        "row": row,
        "picture": data_url("image/png", _spectrogram(samples, rate)),
        "frequencies": _ticks(0, rate / 2000, "kHz"),
        "seconds": _ticks(found.begins, found.begins + seconds, "s"),
        "audio": data_url("audio/wav", _wav(found)),
        "left": 100 * (heard.start - found.begins) / seconds,
        "width": 100 * (heard.end - heard.start) / seconds,
    }


def writing_page(
    detections: Iterable["Found"], spotter: "Spotter", path: Path, *, live: bool = False
) -> Iterator["Found"]:
    """Pass detections on, and write a page on which to hear them and to accept or reject each.

    The page is written at the end, and for a `live` stream also after each detection.
    """
    cards: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
    counts, rows = {False: 0, True: 0}, list[dict[str, Any]]()
    thresholds = dict(zip(spotter.labels, spotter.thresholds.tolist(), strict=True))
    model = {"labels": spotter.labels, "fa_per_hour": spotter.fa_per_hour, "thresholds": thresholds}
    header = ",".join([*Hypothesis._fields, "verdict"])
    review = {"name": f"{path.stem}-verdicts.csv", "header": header, "rows": rows}

    def write() -> None:
        values = {"cards": cards, "counts": counts, "model": model, "review": review}
        write_text(path, render_page("detections.html", **values, version=__version__))

    try:
        with rewriting(write) if live else nullcontext(lambda: None) as changed:
            for found in detections:
                near_miss = found.hypothesis.near_miss
                try:
                    yield found  # First, since its line of results must not wait for a picture.
                finally:
                    rows.append(_row(found.hypothesis))
                    if counts[near_miss] < MOST_ON_A_PAGE:
                        cards[near_miss].append(_card(found, len(rows) - 1))
                    counts[near_miss] += 1
                    changed()
    except Exception:
        if any(counts.values()):  # A faulty file does not cost the others their page.
            write()
        raise
    write()
