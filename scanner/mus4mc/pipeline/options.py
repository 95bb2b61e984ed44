"""The options that `scan` and `plan` share, as they were given."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from inspect import signature
from typing import TYPE_CHECKING, Any

from mus4mc.errors import UsageError
from mus4mc.io.paths import PathLike
from mus4mc.tracks import Output

if TYPE_CHECKING:
    from mus4mc.model.loading import Model

_NOT_OF_THE_COMMAND = ("genome", "progress")


def as_list(value: Any) -> list[Any]:
    """Options that can be repeated take one value or several."""
    return [value] if isinstance(value, str | os.PathLike) else [] if value is None else list(value)


def _plain(value: Any) -> Any:
    """Return an option's value as JSON can hold it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Collection):
        return [_plain(item) for item in value]
    return str(getattr(value, "name", value))


def _command_line(function: Callable[..., Any], given: Mapping[str, Any]) -> str:
    """Return the command that does what this call does."""
    words = ["mus4mc", function.__name__, given["genome"]]
    for name, parameter in signature(function).parameters.items():
        if name not in _NOT_OF_THE_COMMAND and given[name] not in (parameter.default, None):
            option = "-o" if name == "output" else f"--{name.replace('_', '-')}"
            for value in given[name] if isinstance(given[name], list) else [given[name]]:
                words += [option] if value is True else [option, str(value)]
    return shlex.join(words)


@dataclass(frozen=True)
class ScanOptions:
    """The options that planning reads by name. Filters are taken from `given`, which has every option."""

    given: dict[str, Any]
    command: str
    genome: PathLike
    output: PathLike | Sequence[PathLike]
    calls: PathLike | None
    density: PathLike | None
    fpr: float | None
    min_prob: float | None
    model: "PathLike | Model | None"
    device: str
    engine: str
    workers: int | None
    region: str | Sequence[str]
    regions: PathLike | None
    exclude: PathLike | None
    feature: str
    circular: str | Sequence[str]
    contig_names: str | None
    aliases: PathLike | None

    @classmethod
    def of_call(cls, function: Callable[..., Any], arguments: Mapping[str, Any]) -> "ScanOptions":
        given = {name: _plain(arguments[name]) for name in signature(function).parameters if name != "progress"}
        named = {field.name: arguments[field.name] for field in fields(cls) if field.name in arguments}
        return cls(given, _command_line(function, given), **named)

    def outputs(self) -> list[Output]:
        named = [(track, "sites") for track in as_list(self.output)]
        named += [(self.calls, "calls"), (self.density, "density")]
        if not (outputs := [Output.named(path, content) for path, content in named if path is not None]):
            raise UsageError("nothing to write: give -o, --calls or --density")
        for output in outputs:
            output.check_content()
        return outputs
