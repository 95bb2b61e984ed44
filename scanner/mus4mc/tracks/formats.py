"""The table of track formats, and an output in one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from mus4mc.errors import UsageError
from mus4mc.io.paths import STANDARD_OUTPUT, STANDARD_STREAM, PathLike, descriptor_of, extension, is_bgzipped

if TYPE_CHECKING:
    from mus4mc.tracks.joiner import Joiner
    from mus4mc.tracks.reader import TrackReader
    from mus4mc.tracks.records import Contigs, Encoder

CONTENTS = ("sites", "calls", "density")


class TrackFormat(NamedTuple):
    """Code is named as `module:name` in this folder, so that a command loads only what it uses."""

    extensions: tuple[str, ...]
    encoder: str
    joiner: str = "joiner:Joiner"
    reader: str = "reader:TextReader"
    is_text: bool = True  # and so may be bgzipped and indexed
    contents: tuple[str, ...] = CONTENTS


FORMATS = {
    "bigWig": TrackFormat(
        (".bw", ".bigWig"), "bigwig_blocks:bigwig_encoder", "bigwig_file:BigWigJoiner", "reader:BigWigReader", False
    ),
    "bigBed": TrackFormat(
        (".bb", ".bigBed"), "text:bed_encoder", "bigbed:BigBedJoiner", "bigbed_reader:BigBedReader", False, ("calls",)
    ),
    "bedGraph": TrackFormat((".bedGraph", ".bg"), "text:bedgraph_encoder"),
    "bed": TrackFormat((".bed",), "text:bed_encoder"),
}
_STREAM_FORMAT = "bed"
_BGZIPPED_JOINER = "tabix:TabixJoiner"


def extensions_for(content: str) -> str:
    """List the extensions that can hold this content, for help and messages."""
    fitting = [row for row in FORMATS.values() if content in row.contents]
    return ", ".join(name + "[.gz]" * row.is_text for row in fitting for name in row.extensions)


def format_of(path: PathLike) -> str:
    """Return the format that a file's extension names, in any case."""
    for name, row in FORMATS.items():
        if extension(path) in map(str.lower, row.extensions) and (row.is_text or not is_bgzipped(path)):
            return name
    raise UsageError(f"{path}: unknown extension; use {extensions_for('calls')}")


def _code(name: str) -> Any:
    return resolve_name(f"mus4mc.tracks.{name}")


def reader_for(path: PathLike) -> "Callable[[PathLike], TrackReader]":
    return _code(FORMATS[format_of(path)].reader)


@dataclass(frozen=True)
class Output:
    path: str  # absolute, or "-"
    content: str  # one of `CONTENTS`
    format: str  # a key of `FORMATS`
    bgzipped: bool

    @classmethod
    def named(cls, path: PathLike, content: str = "sites") -> "Output":
        """The extension picks the format."""
        if (descriptor := descriptor_of(path)) is not None:
            if descriptor != STANDARD_OUTPUT or Path(path).suffix not in ("", *FORMATS[_STREAM_FORMAT].extensions):
                raise UsageError(f"{path} is a stream; a track goes to a file, or with - as BED to standard output")
            return cls(STANDARD_STREAM, content, _STREAM_FORMAT, False)
        return cls(str(Path(path).absolute()), content, format_of(path), is_bgzipped(path))

    def check_content(self) -> None:
        if self.content not in FORMATS[self.format].contents:
            raise UsageError(
                f"{self.path}: {self.format} cannot hold {self.content}; use {extensions_for(self.content)}"
            )

    @property
    def is_file(self) -> bool:
        return self.path != STANDARD_STREAM

    def encoder(self, contigs: "Contigs") -> "Encoder":
        return _code(FORMATS[self.format].encoder)(self, contigs)

    @property
    def joiner(self) -> "type[Joiner]":
        return _code(_BGZIPPED_JOINER if self.bgzipped else FORMATS[self.format].joiner)
