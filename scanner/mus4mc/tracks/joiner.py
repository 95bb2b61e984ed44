"""Join encoded chunks into one file. Plain text needs no more than this."""

from contextlib import ExitStack

from mus4mc.io.writing import PendingFile
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.records import Contigs, Encoded

_SAVE_EVERY = 32 << 20


class Joiner(ExitStack):
    """Call `append` for each chunk in order, then `finish`, then `publish`. Leaving before that discards all."""

    appends_in_place = True  # does a chunk's "data" go to the end of the file as it is?

    def __init__(self, file: PendingFile, contigs: Contigs, label: TrackLabel) -> None:
        super().__init__()
        self.file, self.contigs, self.label = file, contigs, label
        self._saving_from = 0

    @staticmethod
    def check_contigs(path: str, contigs: Contigs) -> None:
        """Refuse, before any work is done, a genome that the format cannot hold."""

    def append(self, chunk: Encoded) -> None:
        self.write_and_start_saving(chunk["data"])

    def write_and_start_saving(self, data: bytes | memoryview) -> None:
        self.file.write(data)
        if self.file.size - self._saving_from > _SAVE_EVERY:
            self._saving_from = self.file.size
            self.file.start_saving()

    def finish(self) -> None:
        """Write all that is left, and see it on disk: the pieces are about to go."""
        self.file.save()

    def publish(self) -> None:
        self.file.publish()
