"""Makes a click command of a function, from the annotations of its parameters.

typer does the same, but importing it and pydantic takes a quarter of a short command's time.
"""

import inspect
import signal
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from itertools import starmap
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from speechmce.errors import SpeechMCEError
from speechmce.jobs import cluster

_SCHEDULER = "A Dask scheduler on which to run the jobs."


class Option:
    """Describes a parameter, as in `Annotated[int, Option(min=1, help="...")]`.

    Without `flags`, it is named after the parameter. A list may be repeated, and a bool is a flag.
    """

    def __init__(
        self,
        *flags: str,
        help: str = "",
        metavar: str | None = None,
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        self.flags, self.help, self.metavar, self.bounds = flags, help, metavar, (min, max)


class Argument(Option):
    """Likewise, for a positional one. A list takes one or more values."""


def _click_type(kind: Any, bounds: tuple[Any, Any]) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if bounds != (None, None):
        return {int: click.IntRange, float: click.FloatRange}[kind](*bounds)
    return click.Path(readable=False, path_type=Path) if kind is Path else kind


def _parameter(name: str, annotation: Any, default: Any = None) -> click.Parameter:
    kind, described = get_args(annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    many = get_origin(kind) is list
    shared: dict[str, Any] = {
        "type": _click_type(get_args(kind)[0] if many else kind, described.bounds),
        "metavar": described.metavar,
        "required": default is inspect.Parameter.empty,
        "callback": (lambda _, __, values: list(values) or None) if many else None,
    }
    if default not in (inspect.Parameter.empty, None):
        shared["default"] = default
    if isinstance(described, Argument):
        argument = click.Argument([name], nargs=-1 if many else 1, **shared)
        vars(argument)["summary"] = described.help
        return argument
    flags = described.flags or ["--" + name.replace("_", "-")]
    if kind is bool:  # click 8.2.0 would ignore a flag that is given a type.
        return click.Option([*flags, name], help=described.help, is_flag=True)
    shared |= {"show_default": True, "multiple": many}
    return click.Option([*flags, name], help=described.help, **shared)


def click_fields(function: Callable[..., None]) -> dict[str, Any]:
    """What a command, or a group of them, is made from."""
    parameters: list[click.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:  # An option for each key of a TypedDict.
            (group,) = get_args(parameter.annotation)
            parameters += starmap(_parameter, group.__annotations__.items())
        else:
            parameters.append(_parameter(name, parameter.annotation, parameter.default))
        if name == "jobs":  # `Command.invoke` acts on it.
            parameters.append(click.Option(["--scheduler"], metavar="ADDRESS", help=_SCHEDULER))
    return {"callback": function, "params": parameters, "help": inspect.getdoc(function)}


class Command(click.Command):
    """Every command's parser. It drops no value that was given.

    An option whose metavar ends in "..." takes several values, as a shell's `*` gives. An option
    that takes one value is refused if it is repeated.
    """

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [one for one in self.params if isinstance(one, click.Argument)]
        with formatter.section("Arguments"):
            formatter.write_dl(
                [(one.human_readable_name, vars(one)["summary"]) for one in arguments]
            )
        super().format_options(ctx, formatter)

    def invoke(self, ctx: Any) -> None:
        address = ctx.params.pop("scheduler", None)
        try:
            with cluster(address) if address else nullcontext():
                super().invoke(ctx)
        except KeyboardInterrupt:
            raise SystemExit(128 + signal.SIGINT) from None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        many = {param.opts[0] for param in self.params if str(param.metavar).endswith("...")}
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument if argument in many else None
            elif option is not None and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        self._refuse_repeats(ctx, list(spread))
        return super().parse_args(ctx, spread)

    def _refuse_repeats(self, ctx: Any, args: list[str]) -> None:
        values, _, given = self.make_parser(ctx).parse_args(args)
        for option, count in Counter[Any](given).items():
            if count > 1 and not (option.multiple or option.is_flag):
                raise SpeechMCEError(
                    f"{' or '.join(option.opts)} is given {count} times, and takes one value. "
                    "Give it once."
                )
        assigned: dict[str, str] = {}
        for assignment in values.get("assignments") or ():
            key, _, value = (part.strip() for part in assignment.partition("="))
            if assigned.setdefault(key, value) != value:
                raise SpeechMCEError(f'--set gives "{key}" two values. Give it once.')
