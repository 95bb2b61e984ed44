"""A plan: everything that decides a scan's bytes, and the work directory that keeps it."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mus4mc import __version__
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome import INDEX_FILES, Genome, open_genome
from mus4mc.io.paths import STANDARD_STREAM
from mus4mc.io.writing import UNFINISHED, write_whole
from mus4mc.model.catalog import BUNDLED, find_model
from mus4mc.pipeline.chunks import Chunks
from mus4mc.pipeline.pieces import Piece, read_piece
from mus4mc.sequence.stretches import Stretches
from mus4mc.tracks import Output
from mus4mc.tracks.records import Contigs

if TYPE_CHECKING:
    from mus4mc.model.loading import Model

WORK_FORMAT = 1
PLAN_FILE, LAYOUT_FILE, MERGED_FILE = "plan.json", "layout.json", "merged.json"
PIECES, KERNELS, CACHE = "pieces", "kernels", "cache"
_KEPT_MODEL = Path(CACHE, "model.onnx")


@dataclass
class Settings:
    """The part of a plan that people may want to read."""

    genome_checksum: int
    model: str  # a bundled model's name, or a path
    model_sha256: str
    engine: str
    device: str
    filters: dict[str, Any]
    threshold: int  # in thousandths
    outputs: list[Output]
    task_borders: list[int] = field(default_factory=list)  # task k has the chunks from item k - 1 to item k
    identity: str = ""
    written_by: str = f"mus4mc {__version__}"
    format_version: int = WORK_FORMAT


@dataclass
class Plan:
    settings: Settings
    genome: Genome
    contig_names: list[str]  # as the outputs spell them
    chunks: Chunks
    directory: Path = Path()

    def __post_init__(self) -> None:
        self.settings.identity = self.settings.identity or self._identify()

    def _identify(self) -> str:
        """Hash all that a piece's bytes depend on, and nothing else: not paths, and not the tasks."""
        s = self.settings
        kinds = [(output.content, output.format, output.bgzipped) for output in s.outputs]
        facts = [s.format_version, s.genome_checksum, s.model_sha256, s.engine, s.device, s.filters, s.threshold]
        digest = hashlib.sha256(json.dumps([facts, kinds, self.contig_names]).encode())
        for array in (self.chunks.stretches.rows(), self.chunks.borders):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def contigs(self) -> Contigs:
        return Contigs(self.contig_names, self.genome.lengths)

    @property
    def tasks(self) -> int:
        return len(self.settings.task_borders) - 1

    @property
    def files(self) -> list[Path]:
        return [Path(output.path) for output in self.settings.outputs if output.path != STANDARD_STREAM]

    def chunks_of(self, task: int) -> range:
        return range(*self.settings.task_borders[task - 1 : task + 1])

    def piece_path(self, chunk: int) -> Path:
        return self.directory / PIECES / f"{chunk:06}.piece"

    def read_piece(self, chunk: int) -> Piece:
        return read_piece(self.piece_path(chunk), self.settings.identity, chunk)

    @staticmethod
    def pieces_in(directory: Path) -> list[Path]:
        return list((directory / PIECES).glob("*.piece"))

    def default_directory(self) -> Path:
        """Named for the plan, so that a scan with other options leaves this one's pieces alone."""
        return Path(f"{self.files[0]}.work-{self.settings.identity[:8]}")

    def save(self, directory: Path) -> None:
        """Start a work directory, or take up one that holds the same plan."""
        if (directory / PLAN_FILE).exists():
            earlier = _read_settings(directory).identity
            if earlier != self.settings.identity and self.pieces_in(directory):
                raise Mus4mcError(
                    f"{directory} holds the work of a scan with another genome, model or options; "
                    "finish or remove it, or choose another --work"
                )
        elif directory.exists() and not _is_empty_or_half_made(directory):
            raise Mus4mcError(f"{directory} is not a work directory, and is not empty; choose another --work")
        (directory / PIECES).mkdir(parents=True, exist_ok=True)
        self.directory = directory
        for outdated in (MERGED_FILE, _KEPT_MODEL):
            (directory / outdated).unlink(missing_ok=True)
        for name in INDEX_FILES:
            write_whole(directory / name, (self.genome.index_folder / name).read_bytes())
        self.genome.index_folder = directory
        renamed = self.contig_names if self.contig_names != self.genome.names else None
        layout = {"stretches": self.chunks.stretches.rows().ravel().tolist(), "borders": self.chunks.borders.tolist()}
        write_whole(directory / LAYOUT_FILE, json.dumps({**layout, "contig_names": renamed}))
        write_whole(directory / PLAN_FILE, json.dumps(asdict(self.settings), indent=1))

    @classmethod
    def load(cls, directory: Path) -> "Plan":
        settings = _read_settings(directory)
        try:
            layout, genome = json.loads((directory / LAYOUT_FILE).read_bytes()), Genome.load(directory)
            chunks = Chunks(Stretches.from_rows(layout["stretches"]), np.array(layout["borders"]))
        except (KeyError, TypeError, ValueError) as error:
            raise Mus4mcError(f"the plan in {directory} is damaged; run `mus4mc plan` again") from error
        return cls(settings, genome, layout["contig_names"] or genome.names, chunks, directory)

    def check_genome(self) -> None:
        """A genome that was only touched or copied over with the same bytes is still the same."""
        if not self.genome.is_current():
            now = open_genome(self.genome.source, self.directory / CACHE)
            if now.checksum != self.settings.genome_checksum:
                raise Mus4mcError(f"the genome {now.source} has changed since the scan was planned")
            self.genome = now

    def keep_bundled_model(self, model: "Model") -> None:
        """An upgrade may bring other weights under the same name while the tasks wait in a queue."""
        if model.name in BUNDLED:
            (self.directory / CACHE).mkdir(exist_ok=True)
            write_whole(self.directory / _KEPT_MODEL, model.content)

    def check_model(self) -> Path:
        kept = self.directory / _KEPT_MODEL
        path = kept if kept.exists() else find_model(self.settings.model)[1]
        if hashlib.sha256(path.read_bytes()).hexdigest() != self.settings.model_sha256:
            raise Mus4mcError(f"the model {path} has changed since the scan was planned")
        return path

    def open_model(self) -> "Model":
        from mus4mc.model.loading import load_model

        return load_model(self.check_model())

    def remove_pieces(self) -> None:
        for folder in (PIECES, KERNELS, CACHE):
            shutil.rmtree(self.directory / folder, ignore_errors=True)


def _is_empty_or_half_made(directory: Path) -> bool:
    """`save` makes the folder of pieces first, and writes the plan last."""
    names = {path.name for path in directory.iterdir() if path.suffix != UNFINISHED}
    begun = {PIECES} <= names <= {PIECES, LAYOUT_FILE, *INDEX_FILES}
    return not names or (begun and not any((directory / PIECES).iterdir()))


def _read_settings(directory: Path) -> Settings:
    path = directory / PLAN_FILE
    if not path.exists():
        raise Mus4mcError(f"{directory} is not a work directory: it has no {PLAN_FILE}")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > WORK_FORMAT:
            raise Mus4mcError(
                f"{directory} has work format {fields['format_version']}, and this mus4mc reads up to "
                f"{WORK_FORMAT}; upgrade mus4mc"
            )
        return Settings(**fields | {"outputs": [Output(**output) for output in fields["outputs"]]})
    except (KeyError, TypeError, ValueError) as error:
        raise Mus4mcError(f"{path} is damaged, or is not a mus4mc plan") from error
