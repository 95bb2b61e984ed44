"""Join pieces into the outputs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import groupby

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.io.paths import STANDARD_STREAM
from mus4mc.pipeline.pieces import BadPiece, Piece, Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.runtime.threads import map_in_order


class Merger(ExitStack):
    """Takes the pieces in order. No output gets its name until all are whole."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan
        self.tally = Tally()
        with ExitStack() as opened:
            self._joiners = [opened.enter_context(output.joiner(plan.contigs)) for output in plan.settings.outputs]
            self.push(opened.pop_all())

    def take(self, piece: Piece) -> None:
        for joiner, encoded in zip(self._joiners, piece.encoded, strict=True):
            joiner.append(encoded)
        self.tally.add(piece.tally)

    def publish(self) -> None:
        self._plan.check_genome()
        for joiner in self._joiners:
            joiner.finish()
        for joiner in self._joiners:
            joiner.publish()


def as_ranges(numbers: Iterable[int]) -> str:
    """Write ascending numbers as schedulers take them: 1-3,7."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda item: item[1] - item[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def find_bad_pieces(plan: Plan, workers: int) -> dict[int, list[BadPiece]]:
    """Read every piece, and return the faults by task."""

    def check(task: int) -> tuple[int, list[BadPiece]]:
        faults = []
        for chunk in plan.chunks_of(task):
            try:
                plan.read_piece(chunk)
            except BadPiece as fault:
                faults.append(fault.with_traceback(None))  # the traceback would hold the piece's bytes
        return task, faults

    checked: list[tuple[int, list[BadPiece]]] = []
    map_in_order(check, range(1, plan.tasks + 1), checked.append, workers)
    return {task: faults for task, faults in checked if faults}


def _refuse_bad_pieces(plan: Plan, workers: int) -> None:
    by_task = find_bad_pieces(plan, workers)
    names = defaultdict(list)
    for faults in by_task.values():
        for bad in faults:
            names[bad.fault].append(bad.path.name)
    if names:
        listed = "; ".join(f"{len(files)} {fault} ({quote_first(files)})" for fault, files in names.items())
        raise Mus4mcError(
            f"cannot merge the pieces in {plan.directory}: {listed}; run tasks {as_ranges(by_task)} again"
        )


def merge_pieces(plan: Plan, workers: int) -> Tally:
    plan.check_genome()
    plan.check_model()
    chunks = range(plan.chunks.total)
    to_stream = any(output.path == STANDARD_STREAM for output in plan.settings.outputs)  # it cannot be taken back
    if to_stream or not all(plan.piece_path(chunk).exists() for chunk in chunks):
        _refuse_bad_pieces(plan, workers)
    try:
        with Merger(plan) as merger:
            map_in_order(plan.read_piece, chunks, merger.take, min(workers, 4))
            merger.publish()
    except BadPiece:
        _refuse_bad_pieces(plan, workers)
        raise
    return merger.tally
