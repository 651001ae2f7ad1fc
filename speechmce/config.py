"""Validated settings, from Python keywords, TOML files and `KEY=VALUE` overrides."""

import difflib
import functools
import json
import sys
import tomllib
from collections.abc import Iterable
from typing import Annotated, Any, Self, TypeVar

import msgspec

from speechmce.errors import SpeechMCEError

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
# One of the papers' exponents η, ζ and ξ. Infinity keeps only the best rival, template or path.
Exponent = Annotated[float, msgspec.Meta(gt=0)]

_fields = functools.cache(msgspec.structs.fields)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable group of options that checks its values, however it was made."""

    def __post_init__(self) -> None:
        for field in _fields(type(self)):
            value = getattr(self, field.name)
            try:
                # `item` turns a numpy number into Python's own.
                checked = msgspec.convert(getattr(value, "item", lambda v=value: v)(), field.type)
            except msgspec.ValidationError as error:
                raise SpeechMCEError(
                    f"{type(self).__name__}: {field.name} cannot be {value!r}. {error}."
                ) from None
            msgspec.structs.force_setattr(self, field.name, checked)
        self.check()

    def check(self) -> None:
        """Raise `SpeechMCEError` if values that are valid alone do not go together."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some values changed."""
        return type(self)(**msgspec.structs.asdict(self) | changes)


SettingsT = TypeVar("SettingsT", bound=Settings)


def nearest(name: str, valid: Iterable[str]) -> str:
    """The cure for a mistyped name."""
    choices = sorted(valid)
    close = difflib.get_close_matches(name, choices, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Use one of: {', '.join(choices)}."


def _merge(defaults: dict[str, Any], changes: dict[str, Any], source: str, path: str) -> None:
    for key, value in changes.items():
        if key not in defaults:
            cure = nearest(path + key, (path + valid for valid in defaults))
            raise SpeechMCEError(f'{source}: there is no setting "{path}{key}". {cure}')
        if isinstance(value, dict) and isinstance(defaults[key], dict):
            _merge(defaults[key], value, source, f"{path}{key}.")
        else:
            defaults[key] = value


def updated(settings: SettingsT, changes: dict[str, Any], source: str) -> SettingsT:
    """`settings` with the nested `changes` applied. Errors name `source`."""
    values = msgspec.to_builtins(settings)
    _merge(values, changes, source, "")
    try:
        return msgspec.convert(values, type(settings))
    except (msgspec.ValidationError, SpeechMCEError) as error:
        raise SpeechMCEError(f"{source}: {error}") from None


def overridden(settings: SettingsT, assignments: Iterable[str]) -> SettingsT:
    """Apply assignments such as `hmm.states=8`. A value is TOML, or else a bare word."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SpeechMCEError(f'--set: "{assignment}" has no value. Write KEY=VALUE.')
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        *groups, name = key.split(".")
        table = changes
        for group in groups:
            if not isinstance(table.get(group), dict):
                table[group] = {}
            table = table[group]
        table[name] = value
    # All at once, since some values are valid only together.
    return updated(settings, changes, "--set")


def plain(settings: Settings) -> dict[str, Any]:
    """The values as strict JSON can hold them, which has no infinity but as text."""
    return json.loads(json.dumps(msgspec.to_builtins(settings)), parse_constant=lambda _: "inf")
