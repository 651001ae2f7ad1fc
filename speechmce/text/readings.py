"""The words that people say for numbers, symbols, abbreviations and initialisms."""

import itertools
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TypeAlias

Reading: TypeAlias = tuple[str, ...]

MOST_READINGS = 12
_LONGEST_TOKEN = 60
_LONGEST_NUMBER = 15  # Digits. A longer one is read digit by digit.
_TELLING_NUMBERS = (*range(20), *range(20, 100, 10))
_TASK_LEXICON = 1000  # Words.

# In these tables and in the functions below, "|" parts the ways of saying one thing.
_ABBREVIATIONS = {
    "approx": "approximately", "apr": "april", "aug": "august", "ave": "avenue",
    "blvd": "boulevard", "capt": "captain", "col": "colonel", "dec": "december",
    "dept": "department", "dr": "doctor|drive", "e.g": "for example|e. g.", "etc": "et cetera",
    "feb": "february", "govt": "government", "i.e": "that is|i. e.", "inc": "incorporated|ink",
    "jan": "january", "jr": "junior", "lt": "lieutenant", "ltd": "limited", "messrs": "messers",
    "mr": "mister", "mrs": "missus", "ms": "miz", "mt": "mount", "nov": "november",
    "oct": "october", "ok": "okay", "prof": "professor", "rd": "road", "sept": "september",
    "sgt": "sergeant", "sr": "senior", "st": "saint|street", "vs": "versus",
}  # fmt: skip
_UNITS = {
    "cm": "centimeter", "ft": "feet|foot", "g": "gram", "gb": "gigabyte", "hr": "hour",
    "hrs": "hour", "hz": "hertz", "kg": "kilogram|kilo", "km": "kilometer", "lb": "pound",
    "lbs": "pound", "m": "meter|million", "mb": "megabyte", "mg": "milligram", "min": "minute",
    "ml": "milliliter", "mm": "millimeter", "mph": "miles per hour", "oz": "ounce",
}  # fmt: skip
_UNCHANGED_IN_PLURAL = "feet", "foot", "hertz", "million", "miles per hour"
_SYMBOLS = {
    "&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "#": "number|hash|sharp",
    "°": "degrees", "×": "times|by", "½": "a half|and a half", "¼": "a quarter|and a quarter",
    "¾": "three quarters|and three quarters", "¢": "cents", "$": "dollars", "£": "pounds",
    "€": "euros", "§": "section", ".": "|point|dot", "/": "|slash", ":": "|to", "'": "",
    ",": "", "-": "|minus", "−": "minus",
}  # fmt: skip
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50}

_INTEGER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_NUMBER = rf"(?:{_INTEGER}(?:\.\d+)?|\.\d+)"


def _spelled_out(number: int, kind: str = "cardinal", language: str = "en") -> str:
    from num2words import num2words

    return " ".join(re.split(r"[-,\s]+", num2words(number, lang=language, to=kind)))


def _ways(*ways: str) -> str:
    return "|".join(dict.fromkeys("|".join(ways).split("|")))


def _then(*parts: str) -> str:
    """Each way of saying the first part, followed by each way of saying the next."""
    choices = itertools.product(*(part.split("|") for part in parts))
    return _ways(*map(" ".join, itertools.islice(choices, MOST_READINGS)))


def _digits(digits: str) -> str:
    names = " ".join(_spelled_out(int(digit)) for digit in digits)
    return _ways(names, names.replace("zero", "oh"))


def _quantity(number: int, kind: str = "cardinal") -> str:
    british = _spelled_out(number, kind)
    ways = _ways(british.replace(" and ", " "), british)
    return _ways(ways, re.sub(r"(^|\|)one (?=hundred|thousand|[mb]illion)", r"\1a ", ways))


def _integer(written: str) -> str:
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_NUMBER or (digits[0] == "0" and len(digits) > 1):
        return _digits(digits)
    number, ways = int(digits), []
    if len(digits) in (3, 4) and number % 1000:  # As years and the numbers of rooms are said.
        high, low = divmod(number, 100)
        rest = "hundred" if low == 0 else "oh " * (low < 10) + _spelled_out(low)
        ways += [f"{_spelled_out(high)} {rest}"] * (written == digits or low == 0)
    ways.insert(len(digits) == 4, _quantity(number))
    return _ways(*ways, *[_digits(digits)] * (written == digits))


def _number(written: str) -> str:
    whole, point, fraction = written.partition(".")
    if not point:
        return _integer(whole)
    before = "|zero|nought" if whole in ("", "0") else _amount(whole)
    return _then(before, "point", _digits(fraction))


def _amount(written: str) -> str:
    """A number that counts something, and so is not read digit by digit."""
    digits = written.replace(",", "")
    if "." in written or len(digits) > _LONGEST_NUMBER:
        return _number(written)
    hundreds = len(digits) == 4 and digits.endswith("00") and digits[1] != "0"
    return _ways(
        _quantity(int(digits)), *[f"{_spelled_out(int(digits) // 100)} hundred"] * hundreds
    )


def _money(sign: str, written: str, scale: str | None = None) -> str:
    (unit, cents), scale = _CURRENCIES[sign], scale or ""
    whole, _, fraction = written.partition(".")
    if scale or len(fraction) not in (0, 2):
        return _then(_amount(written), _SCALES.get(scale.lower(), scale), f"{unit}s|")
    amount, unit = _amount(whole or "0"), unit + "s" * (whole != "1")
    if not int(fraction or 0):
        return _ways(_then(amount, unit), *[f"a {unit}"] * (whole == "1"), amount)
    change = _spelled_out(int(fraction))
    if not whole.strip("0"):
        return f"{change} {cents}"
    short = "oh " * (fraction[0] == "0") + change
    return _then(amount, f"{unit} and {change} {cents}|{short}|{unit} {change}")


def _time(hours: str, minutes: str) -> str:
    hour, minute = int(hours), int(minutes)
    named, following = (_spelled_out((number - 1) % 12 + 1) for number in (hour, hour + 1))
    after = "oh " * (minute < 10) + _spelled_out(minute) if minute else "|o'clock|hundred"
    fractions = {15: f"quarter past {named}", 30: f"half past {named}"}
    fractions[45] = f"quarter to {following}"
    plain = _then(_ways(_spelled_out(hour), named), after)
    return _ways(plain, fractions.get(minute, plain))


def _fraction(above: str, below: str) -> str:
    part = {"2": "half", "4": "quarter|fourth"}.get(below) or _spelled_out(int(below), "ordinal")
    count, whole = _spelled_out(int(above)), _spelled_out(int(below))
    parts = _then("one|a", part) if above == "1" else _then(count, _plural(part))
    return _ways(parts, f"{count} {whole}|{count} over {whole}|{count} out of {whole}")


def _plural(ways: str) -> str:
    def plural(words: str) -> str:
        if words.endswith(_UNCHANGED_IN_PLURAL):
            return words
        return re.sub("ys$", "ies", re.sub("xs$", "xes", words + "s")).replace("halfs", "halves")

    return _ways(*map(plural, ways.split("|")))


def _measure(written: str, unit: str) -> str:
    names = _UNITS[unit.lower()]
    return _then(_amount(written), _ways(names if written == "1" else _plural(names), _spelt(unit)))


def _spelt(letters: str) -> str:
    """A letter's name is written with a full stop, as in CMUdict: "a." is not the article."""
    return " ".join(f"{letter}." for letter in letters.lower() if letter != ".")


def _roman(numeral: str) -> str:
    values = [_ROMAN_VALUES[letter] for letter in numeral.lower()]
    number = sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))
    ordinal = _spelled_out(number, "ordinal")
    return f"{_spelled_out(number)}|the {ordinal}|{ordinal}|{_spelt(numeral)}|{numeral}"


def _letters(word: str) -> str:
    """A short word in capitals may be said as a word or as letters. One with no vowel is spelt."""
    if expansion := _ABBREVIATIONS.get(word.lower()):
        return expansion
    if word.lower() in _UNITS and len(word) > 1:
        return _ways(_plural(_UNITS[word.lower()]), _UNITS[word.lower()], _spelt(word))
    if found := re.fullmatch(r"([A-Z]{2,5})'?s", word):
        return f"{_spelt(found[1])[:-1]}'s|{word}"
    if (len(word) == 1 and word.isascii()) or re.fullmatch(r"(?:\w\.)+\w", word):
        return _spelt(word)
    if word.isalpha() and len(word) <= 5 and word.isascii():
        if not re.search("[aeiouy]", word.lower()) or word.lower() in ("am", "pm"):
            return _ways(_spelt(word), *[word] * bool(re.search(r"(.)\1|h", word.lower())))
        if word.isupper():
            return f"{word}|{_spelt(word)}"
    return word


_RULES: list[tuple[str, Callable[..., str]]] = [
    (rf"([$£€])({_NUMBER})(?i:(bn|[kmb]| thousand| (?:[mb]|tr)illion)\b)?", _money),
    (rf"({_NUMBER})([$£€])", lambda amount, sign: _money(sign, amount)),
    (r"([01]?\d|2[0-4]):([0-5]\d)(?!\d)", _time),
    (r"(?<!/)([1-9]\d?)/([2-9]|[1-9]\d)(?![\d/])", _fraction),
    (
        r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?i:st|nd|rd|th)\b",
        lambda digits: _then("|the", _quantity(int(digits.replace(",", "")), "ordinal")),
    ),
    (r"(\d+)'?[sS]\b", lambda digits: _plural(_integer(digits))),
    (rf"({_NUMBER})(?i:({'|'.join(_UNITS)}))\b", _measure),
    (rf"({_NUMBER})", _number),
    (r"\b(?=[IVXL]{2})((?:XL|L?X{0,3})(?:IX|IV|V?I{0,3}))(?![\w'])", _roman),
    (r"((?:[^\W\d_]\.)+[^\W\d_]\b|[^\W\d_½¼¾]+(?:'[^\W\d_]+)*)", _letters),
    (f"([{re.escape(''.join(_SYMBOLS))}])", _SYMBOLS.__getitem__),
]


def _listed(ways: str) -> list[Reading]:
    return list(dict.fromkeys(filter(None, (tuple(way.split()) for way in ways.split("|")))))


def english_readings(token: str) -> list[Reading]:
    """The ways of saying `token` in English, likeliest first. An ordinary word has none.

    token: one word of a transcript, without the punctuation around it.

    >>> english_readings("1984")[0], english_readings("$2.50")[1], english_readings("word")
    (('nineteen', 'eighty', 'four'), ('two', 'fifty'), [])
    """
    parts, place = [], 0
    while place < len(token) <= _LONGEST_TOKEN:
        matches = ((re.compile(pattern).match(token, place), rule) for pattern, rule in _RULES)
        found, rule = next((pair for pair in matches if pair[0]), (None, str))
        if not found:
            return []
        parts.append(rule(*found.groups()))
        place = found.end()
    readings = _listed(_then(*parts))
    return [] if readings == [(token,)] else readings


@cache
def _number_words() -> dict[str, list[Reading]]:
    from num2words import CONVERTER_CLASSES

    words = {}
    for language in sorted(CONVERTER_CLASSES, key=lambda code: (code != "en", code)):
        with suppress(Exception):  # Its languages fail in ways of their own.
            said = (_spelled_out(number, language=language) for number in _TELLING_NUMBERS)
            words[language] = [tuple(text.split()) for text in said]
    return words


def language_of(has_word: Callable[[str], object], size: int) -> str | None:
    """The code of the language whose small numbers a lexicon of `size` words has most of.

    A whole language's lexicon must have most of them, since it may hold a few English ones too.
    """

    def known(readings: Iterable[Reading]) -> int:
        return sum(all(map(has_word, reading)) for reading in readings)

    counts = {language: known(readings) for language, readings in _number_words().items()}
    best = max(counts, key=counts.__getitem__)
    least = 3 if size <= _TASK_LEXICON else 2 * len(_TELLING_NUMBERS) // 3
    return best if counts[best] >= least else None


def readings_in(language: str | None, token: str) -> list[Reading]:
    """`english_readings` for English. In other languages only whole numbers are read."""
    if language == "en":
        return english_readings(token)
    ways = []
    if language and re.fullmatch(r"0|[1-9][0-9]{0,8}", token):
        for kind in ("cardinal", "year")[: 1 + (len(token) == 4)]:
            with suppress(Exception):
                ways.append(_spelled_out(int(token), kind, language))
    return _listed("|".join(ways))
