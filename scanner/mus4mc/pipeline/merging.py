"""Join pieces into the outputs."""

from contextlib import ExitStack
from pathlib import Path

from mus4mc.io.unfinished import take_over
from mus4mc.io.writing import PendingFile, ResumableFile, open_output, write_whole
from mus4mc.pipeline.pieces import Piece, Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.pipeline.summary import Summary, check_summary_paths
from mus4mc.pipeline.work_directory import MERGED_FILE, remove_pieces
from mus4mc.runtime.progress import Stopwatch
from mus4mc.tracks import Output


class Merger(ExitStack):
    """Takes the pieces in order. No output gets its name until all are whole.

    With `resumable`, what is written outlives a failure, so the pieces need not hold it too.
    """

    def __init__(self, plan: Plan, resumable: bool = False) -> None:
        super().__init__()
        self._plan, self._tally, self._joiners = plan, Tally(), []
        check_summary_paths(plan.settings.outputs)
        with ExitStack() as opened:
            for output in plan.settings.outputs:
                file = opened.enter_context(self._open(output, resumable))
                self._joiners.append(opened.enter_context(output.joiner(file, plan.contigs, plan.label(output))))
            self.push(opened.pop_all())

    def _open(self, output: Output, resumable: bool) -> PendingFile:
        if output.is_file:
            take_over(Path(output.path).resolve())
            if resumable and output.joiner.appends_in_place:
                return ResumableFile(output.path, self._plan.settings.unfinished_output(Path(output.path)))
        return open_output(output.path)

    def take(self, piece: Piece) -> list[int | None]:
        """Return the offset of the piece's data in each output, or None where they would not outlive a failure."""
        offsets: list[int | None] = []
        for joiner, encoded in zip(self._joiners, piece.encoded, strict=True):
            offsets.append(joiner.file.size if isinstance(joiner.file, ResumableFile) else None)
            joiner.append(encoded)
            joiner.file.flush()
        self._tally.add(piece.tally)
        return offsets

    def publish(self, clock: Stopwatch) -> Summary:
        """Name the outputs and record the finished scan, and only then let its pieces go."""
        plan = self._plan
        plan.genome.check_unchanged()
        for joiner in self._joiners:
            joiner.finish()
        for joiner in self._joiners:
            joiner.publish()
        self._tally.seconds += clock.lap()
        summary = Summary.of(plan, self._tally)
        summary.write(plan.settings.outputs)
        if plan.directory:
            if plan.settings.files:
                write_whole(plan.directory / MERGED_FILE, summary.to_json())
            remove_pieces(plan.settings, plan.directory)
        return summary
