"""Pronunciation dictionaries, as CMUdict, Kaldi, HTK and Montreal Forced Aligner write them.

All are a word, then columns that we have no use for, then phones:

    WORD [output symbol] probability silence-after silence-before speech-before PHONES
"""

import logging
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

from speechmce.errors import SpeechMCEError, noting, raise_together
from speechmce.io.paths import PathLike, path_list
from speechmce.io.text import htk_unescaped, read_text
from speechmce.text.words import NOISE, WordIndex, folded, spelling

logger = logging.getLogger(__name__)

Lexicon: TypeAlias = dict[str, list[tuple[str, ...]]]
LexiconPaths: TypeAlias = PathLike | Sequence[PathLike]

MOST_LINES = 2_000_000
_VARIANT = re.compile(r"(?<=\S) ?\(\d+\)$")
_COMMENT = re.compile(r"^\s*(;;;|##).*|(^|\s)#(\s.*)?$")
_WORD = re.compile(
    rf"""(["'])((?:\\.|(?!\1)[^\\\t]){{1,200}})\1(?=\s)|(?:{NOISE.pattern})(?=\s)|(?:\\.|\S)+"""
)
_OUTPUT_SYMBOL = re.compile(r"\[([^\[\]]*)\](?=\s)")
_FRACTION = re.compile(r"[-+]?(?:\d+[.,]\d*|\.\d+|\d+(?=[eE][-+]\d))(?:[eE][-+]?\d+)?")
# Only ARPAbet's vowels lose their digit. In other phone sets a digit may be a tone.
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_UNSTRESSED = {vowel + stress: vowel for vowel in _VOWELS.split() for stress in "012"}
# HTK ends a word with a pause, which the search allows anyway, and Kaldi with a mark such as #1.
_ENDING = re.compile(r"sp|sil|#\d+")
_SILENCE_COLUMNS = 3
# Four letters or more, of the Latin or Cyrillic alphabet. IPA's own letters are not among them.
_PLAIN_WORD = re.compile(r"\(?[A-Za-zÀ-ÿА-я]{4,}[.,:)]?")
_QUOTED_CELL = re.compile(r'(?<=\t)"((?:[^"\t]|"")*)"(?=\t|$)')
_BROKEN_TEXT = r'"[^"\t\n]*(\n[^"\t\n]*){1,5}"'
_BROKEN_CELL = re.compile(rf"^{_BROKEN_TEXT}\t|\t{_BROKEN_TEXT}$", re.M)
_NO_WORD = re.compile(r"^\t([^\s#;][^\t\n]*\t*$|[01]([.,]\d+)?\t)", re.M)
_CSV_SEPARATOR = re.compile(r"[^\s\d][,;]\S|\d[,;][^\s\d]")


class _Line(NamedTuple):
    """`fields` follow the word and its output symbol."""

    number: int
    text: str
    word: str
    symbol: str | None
    fields: list[str]


class _Layout(NamedTuple):
    """What the whole file says about a line that could be read in two ways."""

    tabbed: bool
    all_weighted: bool
    phones: set[str]


def _unescaped(word: str) -> str:
    try:
        return htk_unescaped(word)
    except UnicodeDecodeError:
        raise SpeechMCEError("Its octal codes are not UTF-8. Write the word in letters.") from None


def _split_line(number: int, text: str) -> _Line:
    if '\t"' in text:  # As a spreadsheet saves it.
        text = _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"'), text)
    if text[0].isalpha() and "[" not in text and "\\" not in text:  # Most lines, and quicker.
        word, *fields = text.split()
        return _Line(number, text, word, None, fields)
    found = _WORD.match(text)
    assert found  # The line is not blank.
    rest = text[found.end() :].lstrip()
    # With nothing after it, "[noise]" is a phone, and "[]" is still an empty symbol.
    if symbol := _OUTPUT_SYMBOL.match(rest + " " * (rest == "[]")):
        rest = rest[symbol.end() :]
    return _Line(number, text, found[2] or found[0], symbol[1] if symbol else None, rest.split())


@lru_cache(4096)
def _is_fraction(field: str) -> bool:
    return bool(_FRACTION.fullmatch(field))


def _is_number(field: str) -> bool:
    return field.isdecimal() or _is_fraction(field)


@lru_cache(4096)
def _phone(field: str) -> str:
    return _UNSTRESSED.get(field) or spelling(field)


def _layout(lines: list[_Line]) -> _Layout:
    phones = set[str]()
    for line in lines:
        fields = line.text.rpartition("\t")[2].split() if "\t" in line.text else line.fields
        phones.update(dropwhile(_is_number, fields))
    firsts = {line.fields[0] for line in lines if line.fields}
    weighted = all(first == "1" or _is_fraction(first) for first in firsts)
    return _Layout(all("\t" in line.text for line in lines), weighted, phones)


def _with_phrase(line: _Line, layout: _Layout) -> _Line:
    """All that comes before the first tab is the word, unless it holds the word's columns."""
    head, tab, rest = line.text.partition("\t")
    if not tab or line.symbol is not None or not (more := _split_line(0, head + " ").fields):
        return line
    weighted = layout.all_weighted or _is_fraction(more[0])
    if (weighted and _is_number(more[0])) or (not layout.tabbed and layout.phones >= set(more)):
        return line
    return _split_line(line.number, f"_ {rest}")._replace(text=line.text, word=head.strip())


def _phones(line: _Line, layout: _Layout) -> tuple[str, ...]:
    fields = line.fields
    first = fields[0] if fields else ""
    # In SAMPA, 1 is a vowel.
    whole = first in ("0", "1") and (layout.all_weighted or first not in layout.phones)
    if whole or _is_fraction(first):
        if not 0 <= float(first.replace(",", ".")) <= 1:
            raise SpeechMCEError(f"A probability is from 0 to 1, and {first} is not.")
        silence = fields[1 : 1 + _SILENCE_COLUMNS]
        full = len(fields) > 1 + _SILENCE_COLUMNS and all(map(_is_number, silence))
        fields = fields[1 + _SILENCE_COLUMNS * full :]
    while len(fields) > 1 and _ENDING.fullmatch(fields[-1]):
        fields = fields[:-1]
    if not fields or any(map(_is_fraction, fields)):
        raise SpeechMCEError(
            "Write a word, any probability, and then its phones, with spaces between, as in "
            '"GO G OW".'
        )
    if layout.tabbed and line.text.count("\t") > 1:
        cells = filter(None, map(str.split, line.text.split("\t")[1:]))
        columns = [cell for cell in cells if not _is_number(cell[0]) and cell[0][0] != "["]
        if len(columns) > 1 and max(map(len, columns)) > 1:
            raise SpeechMCEError("It has a column besides the phones. Remove that column.")
    return tuple(map(_phone, fields))


def _without_comment(line: str) -> str:
    return _COMMENT.sub("", line) if "#" in line or ";" in line else line


def _check_columns(text: str, lines: list[_Line], source: object) -> None:
    """Refuse a table whose lines would each pass for an entry, but a wrong one."""
    tabbed = any("\t" in line.text for line in lines)
    if tabbed and (found := _BROKEN_CELL.search(text) or _NO_WORD.search(text)):
        number = text.count("\n", 0, found.start()) + 1
        raise SpeechMCEError(
            f"{source}, line {number}: the word's cell is empty, or a cell has a line break. "
            "Write each pronunciation on one line, after its word."
        )
    if lines and all("\t" not in line.text and _CSV_SEPARATOR.search(line.text) for line in lines):
        raise SpeechMCEError(
            f"{source} has commas or semicolons between its columns. Save it with tabs."
        )
    if 2 * sum(line.word.count(" ") >= len(line.fields) > 0 for line in lines) > len(lines):
        raise SpeechMCEError(f"{source} has its phones before its words. Swap the two columns.")


class _PlainPhones(dict[str, str]):
    """Each field's phone. A field that might be anything else raises KeyError."""

    def __missing__(self, field: str) -> str:
        if not re.fullmatch(r"[A-Za-z]\w*", field) or _ENDING.fullmatch(field):
            raise KeyError(field)
        return self.setdefault(field, _phone(field))


def _plain_lexicon(text: str) -> Lexicon | None:
    """Five times as quick, where each line is just a word and its phones, as in CMUdict."""
    if any(mark in text for mark in '\t\\[<{"') or not text.isascii():
        return None
    lexicon, names = Lexicon(), _PlainPhones()
    try:
        for line in text.split("\n"):
            if not (fields := _without_comment(line).split()):
                continue
            word, phones = fields[0], tuple(map(names.__getitem__, fields[1:]))
            if not phones or (word[0] == word[-1] == "'"):  # HTK would read it as quoted.
                return None
            if word[-1] == ")":
                word = _VARIANT.sub("", word)
            if word not in lexicon:
                lexicon[word] = [phones]
            elif phones not in lexicon[word]:
                lexicon[word].append(phones)
    except KeyError:
        return None
    return None if re.search("[,;]", next(iter(lexicon), "")) else lexicon  # It may be CSV.


def parse_lexicon(text: str, source: object) -> Lexicon:
    """The lexicon in `text`. Messages call it `source`."""
    if text.count("\n") > MOST_LINES:
        raise SpeechMCEError(
            f"{source} is over the limit of {MOST_LINES:,} lines. Keep the words that you need."
        )
    if (plain := _plain_lexicon(text)) is not None:
        return plain
    texts = (_without_comment(line).strip() for line in text.split("\n"))
    lines = [_split_line(number, line) for number, line in enumerate(texts, 1) if line]
    lines = [line for line in lines if line.fields or line.symbol != ""]  # HTK's null words.
    layout, lexicon = _layout(lines), dict[str, dict[tuple[str, ...], None]]()
    lines, faults, renamed = [_with_phrase(line, layout) for line in lines], [], []
    _check_columns(text, lines, source)
    for line in lines:
        try:
            word = " ".join(spelling(_VARIANT.sub("", _unescaped(line.word))).split())
            lexicon.setdefault(word, {})[_phones(line, layout)] = None
        except SpeechMCEError as fault:
            place = f'{source}, line {line.number}: "{line.text[:80]}"'
            faults.append(SpeechMCEError(f"{place} is not a pronunciation. {fault}"))
        else:
            renamed += [line] * bool(line.symbol and folded(line.symbol) != folded(word))
    raise_together(faults)
    if renamed:
        logger.warning(
            "%s, line %d: results show the word %s. Output symbols such as [%s] are not used.",
            source, renamed[0].number, renamed[0].word, renamed[0].symbol,
        )  # fmt: skip
    return {word: list(known) for word, known in lexicon.items()}


def _has_words_for_phones(entry: tuple[str, tuple[str, ...]]) -> bool:
    """Of "Spanish lexicon", but not of "stop stop" or "<unk> garbage"."""
    word, phones = entry
    long = (phone for phone in phones if _PLAIN_WORD.fullmatch(phone))
    return word[:1].isalnum() and any(folded(phone) not in folded(word) for phone in long)


def _refuse_title(path: Path, text: str, lexicon: Lexicon) -> None:
    """A title or a row of headings parses as an entry, but only it has words for its phones."""
    entries = ((word, phones) for word, known in lexicon.items() for phones in known)
    wordy, first = map(_has_words_for_phones, entries), text.lstrip().partition("\n")[0].strip()
    # `all` takes the title's lines and one more, and `any` goes on from there.
    if _without_comment(first) and next(wordy) and not all(wordy) and not any(wordy):
        raise SpeechMCEError(
            f'{path} begins with "{first[:80]}", which looks like a title or a row of headings. '
            'Remove it, or put ";;;" before it. If it is an entry, put a line of ";;;" above it.'
        )


def merged(lexicon: Lexicon, extra: Lexicon) -> Lexicon:
    """`lexicon` with the pronunciations of `extra` too. A word in another case is the same word."""
    index, both = WordIndex(lexicon), dict(lexicon)
    for word, pronunciations in extra.items():
        head = index.as_written(word) or word
        # Unless `extra` itself tells them apart, as with "US" and "us".
        head = word if head in extra else head
        both[head] = list(dict.fromkeys(both.get(head, []) + pronunciations))
    return both


def read_lexicon(paths: LexiconPaths) -> Lexicon:
    """Each word's pronunciations. A word may be repeated, or numbered as in `READ(2)`.

    paths: a file, or several, whose pronunciations are all kept.
    """
    if not (files := path_list(paths)):
        raise SpeechMCEError("The list of lexicons is empty. Name a file, or pass None.")
    lexicon: Lexicon = {}
    faults: list[SpeechMCEError] = []
    for path in files:
        with noting(faults):
            if not (entries := parse_lexicon(text := read_text(path), path)):
                raise SpeechMCEError(f'{path} has no words. Write lines such as "GO G OW".')
            _refuse_title(path, text, entries)
            lexicon = merged(lexicon, entries) if lexicon else entries
    raise_together(faults)
    return lexicon
