"""Join encoded chunks into one file. Plain text needs no more than this."""

from contextlib import ExitStack
from pathlib import Path

from mus4mc.io.paths import STANDARD_STREAM
from mus4mc.io.writing import PendingFile, open_output, remove_unfinished
from mus4mc.tracks.records import Encoded

_SAVE_EVERY = 64 << 20


class Joiner(ExitStack):
    """Call `append` for each chunk in order, then `finish`, then `publish`. Leaving before that discards all."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.file = self.open(path)
        self._saving_from = 0

    def open(self, path: str) -> PendingFile:
        if path != STANDARD_STREAM:
            remove_unfinished(Path(path).resolve())
        return self.enter_context(open_output(path))

    def append(self, chunk: Encoded) -> None:
        self.file.write(chunk["data"])
        if self.file.size - self._saving_from > _SAVE_EVERY:
            self._saving_from = self.file.size
            self.file.start_saving()

    def finish(self) -> None:
        """Write all that is left, and see it on disk: the pieces are about to go."""
        self.file.save()

    def publish(self) -> None:
        self.file.publish()
