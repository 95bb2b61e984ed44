"""Join pieces into the outputs."""

from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from mus4mc.io.unfinished import take_over
from mus4mc.io.writing import PendingFile, ResumableFile, open_output, write_whole
from mus4mc.pipeline.pieces import Piece, Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.pipeline.summary import Summary, check_summary_paths, summary_paths
from mus4mc.pipeline.work_directory import MERGED_FILE, remove_pieces
from mus4mc.runtime.progress import Stopwatch
from mus4mc.tracks import Output
from mus4mc.tracks.joiner import Joiner


class Merger(ExitStack):
    """Takes the pieces in order. No output gets its name until all are whole.

    With `resumable`, what is written outlives a failure, so the pieces need not hold it too.
    """

    def __init__(self, plan: Plan, resumable: bool = False) -> None:
        super().__init__()
        self._plan, self._tally = plan, Tally()
        self._joiners: list[Joiner] = []
        self._claims: list[PendingFile] = []  # a later run to the same output removes these
        check_summary_paths(plan.settings.outputs)
        with ExitStack() as opened:
            for output in plan.settings.outputs:
                file = self._open(output, resumable, opened)
                self._joiners.append(opened.enter_context(output.joiner(file, plan.contigs, plan.label(output))))
            for summary in summary_paths(plan.settings.outputs):
                take_over(summary.resolve())
            self.push(opened.pop_all())

    def _open(self, output: Output, resumable: bool, opened: ExitStack) -> PendingFile:
        if not output.is_file:
            return open_output(output.path)
        path, file = Path(output.path), None
        if resumable and output.joiner.appends_in_place:
            file = opened.enter_context(ResumableFile(path, self._plan.settings.unfinished_output(path)))
        take_over(path.resolve())
        self._claims.append(claim := opened.enter_context(PendingFile(path)))
        return file or claim

    def take(self, piece: Piece) -> list[int | None]:
        """Return the offset of the piece's data in each output, or None where they would not outlive a failure."""
        offsets: list[int | None] = []
        for joiner, encoded in zip(self._joiners, piece.encoded, strict=True):
            offsets.append(joiner.file.size if isinstance(joiner.file, ResumableFile) else None)
            # A reader such as `head` may stop early. That ends the scan only if there are no files to finish.
            with suppress(BrokenPipeError) if self._claims else nullcontext():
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
        for claim in self._claims:
            claim.check_not_taken_over()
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
