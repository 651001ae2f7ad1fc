"""The XML files of NIST's keyword search: keywords, detections and the audio that was searched."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from speechmce.errors import SpeechMCEError
from speechmce.io.marks.spans import Entry, checked_span
from speechmce.io.outputs.guard import note_input
from speechmce.io.outputs.naming import existing


@contextmanager
def _reading(path: Path, tag: str) -> Iterator[ElementTree.Element]:
    note_input(path)
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != tag:
            raise ValueError(f"it begins with <{root.tag}>")
        yield root
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise SpeechMCEError(
            f"{path} is not a NIST <{tag}> file: {cause or 'a time or a score is not valid'}. "
            "Check it against NIST's schema."
        ) from None


def _entry(path: Path, element: ElementTree.Element, file: str, label: str) -> Entry:
    fields = element.attrib
    start, decision = float(fields["tbeg"]), fields.get("decision", "YES").strip().upper()
    if decision not in ("YES", "NO"):
        raise ValueError(f'the decision "{decision[:20]}" is neither YES nor NO')
    end = start + float(fields["dur"])
    span = checked_span(fields[file], start, end, label, fields.get("score"), decision == "NO")
    return Entry(span, str(path), fields.get("channel", ""))


def read_kwslist(path: Path, kwlist: Path | None = None) -> tuple[list[Entry], list[str], bool]:
    """The detections, all keywords, and whether words must match exactly, case and all.

    `kwlist` defaults to the file that `path` names.
    """
    with _reading(path, "kwslist") as root:
        wanted = kwlist or path.parent / Path(root.get("kwlist_filename", "")).name
        if not (kwlist := existing(wanted.name, wanted.parent)):
            raise SpeechMCEError(
                f"{path} needs its list of keywords, which is not at {wanted}. Give --kwlist."
            )
        with _reading(kwlist, "kwlist") as terms:
            texts = {
                kw.attrib["kwid"]: kw.findtext("kwtext", "").strip() for kw in terms.iter("kw")
            }
        spans = [
            _entry(path, element, "file", texts[group.attrib["kwid"]])
            for group in root.iter("detected_kwlist")
            for element in group.iter("kw")
        ]
    return spans, list(texts.values()), terms.get("compareNormalize") == ""


def read_ecf(path: Path) -> list[Entry]:
    """The excerpts that were searched. Each one's label is its source type, such as "cts"."""
    with _reading(path, "ecf") as root:
        return [
            _entry(path, element, "audio_filename", element.get("source_type") or "unknown")
            for element in root.iter("excerpt")
        ]
