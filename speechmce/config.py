"""Validated settings, from Python keywords, TOML files and `KEY=VALUE` overrides."""

import difflib
import functools
import json
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Self, TypeVar

import msgspec

from speechmce.errors import SpeechMCEError, raise_together

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
# One of the papers' exponents η, ζ and ξ. Infinity keeps only the best class, template or path.
Exponent = Annotated[float, msgspec.Meta(gt=0)]

_fields = functools.cache(msgspec.structs.fields)


class _BadValue(SpeechMCEError):
    def __str__(self) -> str:
        return ": ".join(self.args)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable group of options that checks its values, however it was made."""

    def __post_init__(self) -> None:
        for field in _fields(type(self)):
            value = getattr(self, field.name)
            if isinstance(value, Settings) and field.type in type(value).__mro__:
                continue  # It has checked itself, and may be of a subclass.
            try:
                # `item` turns a numpy number into Python's own.
                checked = msgspec.convert(getattr(value, "item", lambda v=value: v)(), field.type)
            except msgspec.ValidationError as error:
                fault = f"{field.name} cannot be {value!r}. {error}."
                raise _BadValue(type(self).__name__, fault) from None
            msgspec.structs.force_setattr(self, field.name, checked)
        self.check()

    def check(self) -> None:
        """Raise `SpeechMCEError` if values that are valid alone do not go together."""

    def unused(self) -> dict[str, str]:
        """The keys that have no effect, given the other values, each with the reason.

        A key may be dotted, and a group's name stands for all of its keys. A subclass adds its own
        to those of `super()`, which are its groups'. A change to any of them is refused.
        """
        return {
            f"{name}.{key}": reason
            for name, group in msgspec.structs.asdict(self).items()
            if isinstance(group, Settings)
            for key, reason in group.unused().items()
        }

    def replace(self, **changes: Any) -> Self:
        """A copy with some values changed."""
        return type(self)(**msgspec.structs.asdict(self) | changes)


SettingsT = TypeVar("SettingsT", bound=Settings)


def nearest(name: str, valid: Iterable[str]) -> str:
    """The cure for a mistyped name."""
    choices = sorted(valid)
    close = difflib.get_close_matches(name, choices, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Use one of: {', '.join(choices)}."


def other_kinds(chosen: str, kinds: Iterable[str]) -> dict[str, str]:
    """For `Settings.unused`, where each kind of model has a group that is named after it."""
    return {kind: f'the model is "{chosen}"' for kind in kinds if kind != chosen}


def _leaves(values: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}{key}.")
        else:
            yield path + key, value


def refuse_unused(changes: Mapping[str, Any], unused: Mapping[str, str], source: str) -> None:
    """Raise, naming each of the nested `changes` that lies among the `unused` keys."""
    faults = []
    for key, _ in _leaves(changes):
        groups = (group for group in unused if f"{key}.".startswith(f"{group}."))
        if group := next(groups, None):
            message = f'{source}: "{key}" does not apply, since {unused[group]}. Leave it out.'
            faults.append(SpeechMCEError(message))
    raise_together(faults)


def refuse_changed(before: Settings, after: Settings, fixed: Iterable[str], reason: str) -> None:
    """Raise, naming each key that differs within the `fixed` groups. They may only be restated."""
    old, new = (dict(_leaves(msgspec.to_builtins(one))) for one in (before, after))
    changes = {key: value for key, value in new.items() if value != old[key]}
    refuse_unused(changes, dict.fromkeys(fixed, reason), "--set")


def merged(settings: SettingsT, changes: dict[str, Any], source: str, path: str = "") -> SettingsT:
    """`settings` with the nested `changes` applied, used or not. Errors name `source`."""
    values = msgspec.structs.asdict(settings)
    for key, value in changes.items():
        if key not in values:
            cure = nearest(path + key, (path + valid for valid in values))
            raise SpeechMCEError(f'{source}: there is no setting "{path}{key}". {cure}')
        group = isinstance(value, dict) and isinstance(values[key], Settings)
        values[key] = merged(values[key], value, source, f"{path}{key}.") if group else value
    try:
        return type(settings)(**values)
    except _BadValue as error:
        raise SpeechMCEError(f"{source}: {path}{error.args[1]}") from None
    except SpeechMCEError as error:
        raise SpeechMCEError(f"{source}: {error}") from None


def updated(
    settings: SettingsT,
    changes: dict[str, Any],
    source: str,
    *,
    unused: Mapping[str, str] | None = None,
) -> SettingsT:
    """`merged`, but a change that would have no effect is refused.

    unused: like `Settings.unused`, for reasons that lie outside the settings.
    """
    changed = merged(settings, changes, source)
    refuse_unused(changes, {**(unused or {}), **changed.unused()}, source)
    return changed


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Nested changes, from such as `hmm.states=8`. A value is TOML, or else a bare word."""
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
    return changes


def overridden(
    settings: SettingsT, assignments: Iterable[str], *, unused: Mapping[str, str] | None = None
) -> SettingsT:
    """`updated`, by assignments such as `hmm.states=8`."""
    # All at once, since some values are valid only together.
    return updated(settings, parse_assignments(assignments), "--set", unused=unused)


def with_recorded(settings: SettingsT, group: str, recorded: object) -> SettingsT:
    """`settings` with a group as a model's history has it from `plain`, if it does."""
    with suppress(SpeechMCEError, msgspec.ValidationError):
        kind = type(getattr(settings, group))
        return settings.replace(**{group: msgspec.convert(recorded, kind, strict=False)})
    return settings


def plain(settings: object) -> Any:
    """The values as strict JSON can hold them: infinity as text, and other objects by `repr`."""
    values = msgspec.to_builtins(settings, builtin_types=[bytes], enc_hook=repr)
    text = json.dumps(values, default=lambda weights: f"{len(weights)} bytes")
    return json.loads(text, parse_constant=lambda _: "inf")
