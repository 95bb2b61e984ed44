"""The work directory, which keeps a plan and its pieces. Only what mus4mc wrote there is ever replaced or removed."""

import json
import logging
import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.genome_index import INDEX_FILES, RECORD, GenomeIndex, cached_index, stamp_of
from mus4mc.io.unfinished import UNFINISHED, take_over
from mus4mc.io.writing import write_whole
from mus4mc.model.catalog import digest_of, find_model
from mus4mc.pipeline.chunks import Chunks
from mus4mc.pipeline.pieces import BadPiece
from mus4mc.pipeline.plan import PIECES, WORK_FORMAT, Plan, Settings
from mus4mc.runtime.cache import use_kernels_in
from mus4mc.sequence.stretches import Stretches
from mus4mc.tracks import Output

log = logging.getLogger(__name__)

PLAN_FILE, LAYOUT_FILE, MERGED_FILE = "plan.json", "layout.json", "merged.json"
KERNELS, _CACHE = "kernels", "cache"
_KEPT_MODEL = Path(_CACHE, "model.onnx")
_PIECE_NAME, _HASH_NAME = "[0-9]" * 5 + "*[0-9].piece", "[0-9a-f]" * 16


def pieces_in(directory: Path) -> list[Path]:
    return list((directory / PIECES).glob(_PIECE_NAME))


def read_settings(directory: Path) -> Settings:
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


def _is_empty_or_half_made(directory: Path) -> bool:
    """A local scan's unfinished output may come first, then the folder of pieces. The plan comes last."""
    names = {path.name for path in directory.iterdir() if path.suffix != UNFINISHED} - {"unfinished"}
    begun = {PIECES} <= names <= {PIECES, LAYOUT_FILE, *INDEX_FILES}
    return not names or (begun and not any((directory / PIECES).iterdir()))


def _has_moved(earlier: Settings, settings: Settings, directory: Path) -> bool:
    """A work directory that was moved or copied takes its outputs along."""
    is_default = bool(settings.files) and directory == settings.folder_beside(settings.files[0])
    return is_default or Path(earlier.directory or directory).resolve() != directory.resolve()


def _check_takes(directory: Path, settings: Settings) -> Settings | None:
    """Refuse a folder that is the user's, or holds another unfinished plan. Return the plan that it holds."""
    if not (directory / PLAN_FILE).exists():
        if directory.exists() and not _is_empty_or_half_made(directory):
            raise Mus4mcError(f"{directory} is not a work directory, and is not empty; choose another --work")
        return None
    earlier = read_settings(directory)
    if (directory / MERGED_FILE).exists():
        return earlier
    if earlier.identity != settings.identity:
        difference = "another genome, model or options"
    elif earlier.files != settings.files and not _has_moved(earlier, settings, directory):
        difference = "other outputs"
    else:
        return earlier
    raise Mus4mcError(
        f"{directory} holds an unfinished scan with {difference}; finish or remove it, or choose another --work"
    )


def _format_1_genome(directory: Path) -> tuple[str, bool]:
    """Return the FASTA's path, and whether it is untouched since before the first piece was made."""
    record = json.loads((directory / RECORD).read_bytes())
    changed = record["stamp"][-1]
    before_pieces = all(changed < piece.stat().st_mtime_ns for piece in pieces_in(directory))
    return record["source"], before_pieces and stamp_of(Path(record["source"])) == record["stamp"]


def _bring_pieces_up_to_date(plan: Plan, directory: Path) -> None:
    """Keep the pieces of work format 1 that can be trusted, and remove the others."""
    trusting = replace(plan)
    with suppress(OSError, LookupError, ValueError):
        trusting.trusts_unchecked_pieces = _format_1_genome(directory)[1]
    for chunk in range(plan.chunks.total):
        try:
            plan.write_piece(chunk, trusting.read_piece(chunk))
        except BadPiece:
            plan.piece_path(chunk).unlink(missing_ok=True)


def check_not_a_copy(settings: Settings, directory: Path) -> None:
    original = Path(settings.directory or directory)
    if (original / PLAN_FILE).exists() and not original.samefile(directory):
        raise Mus4mcError(
            f"{directory} is a copy of {original}, and a merge would replace that one's outputs; "
            "run `mus4mc plan` here again, which keeps the pieces"
        )


def save_plan(plan: Plan, directory: Path) -> None:
    """Start a work directory, or take up one that holds the same plan or a finished one."""
    settings, plan.directory = plan.settings, directory
    settings.directory = str(directory)
    if earlier := _check_takes(directory, settings):
        if earlier.identity != settings.identity:
            remove_pieces(earlier, directory)
        elif earlier.format_version == 1:
            _bring_pieces_up_to_date(plan, directory)
        elif earlier.task_borders != settings.task_borders:
            log.warning("%s held the same scan as %d tasks, and now has %d", directory, earlier.tasks, settings.tasks)
    (directory / PIECES).mkdir(parents=True, exist_ok=True)
    plan.genome.cache = directory / _CACHE
    plan.genome.index = plan.genome.index.copy_to(directory)
    renamed = plan.contig_names if plan.contig_names != plan.genome.names else None
    layout = {"stretches": plan.chunks.stretches.rows().ravel().tolist(), "borders": plan.chunks.borders.tolist()}
    write_whole(directory / LAYOUT_FILE, json.dumps({**layout, "contig_names": renamed}))
    (directory / MERGED_FILE).unlink(missing_ok=True)
    write_whole(directory / PLAN_FILE, json.dumps(asdict(settings), indent=1))


def load_plan(directory: Path) -> Plan:
    settings, untouched = read_settings(directory), False
    use_kernels_in(directory / KERNELS)
    try:
        if settings.format_version == 1:
            settings.genome, untouched = _format_1_genome(directory)
        layout = json.loads((directory / LAYOUT_FILE).read_bytes())
        chunks = Chunks(Stretches.from_rows(layout["stretches"]), np.array(layout["borders"]))
        genome = _planned_genome(settings, directory)
        plan = Plan(settings, genome, layout["contig_names"] or genome.names, chunks, directory, untouched)
        if plan.identify() != settings.identity:
            raise ValueError
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise Mus4mcError(f"the plan in {directory} is damaged; run `mus4mc plan` again") from error
    return plan


def _planned_genome(settings: Settings, directory: Path) -> Genome:
    index = GenomeIndex.load(directory)
    if index is None or index.checksum != settings.genome_checksum:
        index = cached_index(Path(settings.genome), directory / _CACHE)
    if index.checksum != settings.genome_checksum:
        raise Mus4mcError(f"the genome {settings.genome} has changed since the scan was planned")
    return Genome(index, directory / _CACHE, settings.circular)


def _is_planned_model(path: Path, settings: Settings) -> bool:
    return path.is_file() and digest_of(path) == settings.model_sha256


def keep_model(directory: Path, content: bytes) -> None:
    """An upgrade may bring other weights under a bundled model's name while the tasks wait in a queue."""
    if not (directory / _KEPT_MODEL).exists():
        (directory / _CACHE).mkdir(exist_ok=True)
        write_whole(directory / _KEPT_MODEL, content)


def planned_model(settings: Settings, directory: Path) -> Path:
    if _is_planned_model(directory / _KEPT_MODEL, settings):
        return directory / _KEPT_MODEL
    if not _is_planned_model(path := find_model(settings.model)[1], settings):
        raise Mus4mcError(f"the model {path} has changed since the scan was planned")
    return path


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def remove_pieces(settings: Settings, directory: Path) -> None:
    """Remove the pieces, and all that was kept only for making them."""
    for path in (*pieces_in(directory), *(directory / PIECES).glob(f".{_PIECE_NAME}.*{UNFINISHED}")):
        path.unlink(missing_ok=True)
    if _is_planned_model(directory / _KEPT_MODEL, settings) and Path(settings.model) != directory / _KEPT_MODEL:
        (directory / _KEPT_MODEL).unlink(missing_ok=True)
    genomes = directory / _CACHE / "genomes"
    for folder in (*genomes.glob(_HASH_NAME), *(directory / KERNELS).glob(_HASH_NAME)):
        shutil.rmtree(folder, ignore_errors=True)
    _remove_if_empty(genomes, directory / _CACHE, directory / KERNELS, directory / PIECES)
    for unfinished in map(settings.unfinished_output, settings.files):
        unfinished.unlink(missing_ok=True)
        _remove_if_empty(unfinished.parent)


def remove_work_directory(directory: Path) -> None:
    """Call it after `remove_pieces`. The plan goes last: without it, what a kill leaves would pass for the user's."""
    for name in (LAYOUT_FILE, *INDEX_FILES, MERGED_FILE, PLAN_FILE):
        take_over(directory / name)
        (directory / name).unlink(missing_ok=True)
    _remove_if_empty(directory)
