"""Write files that appear under their names only when whole."""

import glob
import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io.paths import STANDARD_STREAM, PathLike

UNFINISHED = ".part"


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that cannot be written, repeat, or would replace an input."""
    existing = [path for path in inputs if path is not None and Path(path).exists()]
    seen = set()
    for output in outputs:
        path = Path(output).resolve()
        if path in seen:
            raise UsageError(f"{output} is named as an output twice")
        seen.add(path)
        if output == STANDARD_STREAM:
            continue
        if not path.parent.is_dir():
            raise Mus4mcError(f"cannot write {output}: there is no directory {path.parent}")
        if path.exists():
            if any(path.samefile(source) for source in existing):
                raise UsageError(f"{output} is an input, and would be overwritten")
            if not path.is_file() or not os.access(path, os.W_OK):
                raise Mus4mcError(f"cannot write {output}: it is there, and is not a writable file")
        PendingFile(path).discard()


class PendingFile:
    """A file under a unique hidden name, which `publish` renames. Leaving its `with` block discards it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).resolve()
        self._hidden = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}{UNFINISHED}")
        self.size = 0
        with self.naming_errors():
            self._file = self._hidden.open("xb")

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Mus4mcError(f"cannot write {self.path}: {error.strerror}") from error

    def write(self, data: bytes | memoryview) -> None:
        with self.naming_errors():
            self.size += self._file.write(data)

    def overwrite_start(self, data: bytes) -> None:
        with self.naming_errors():
            self._file.flush()
            os.pwrite(self._file.fileno(), data, 0)

    def start_saving(self) -> None:
        """Have the system write to disk now, so that `save` has little left to wait for."""
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def save(self) -> None:
        """Wait until the bytes are on disk."""
        with self.naming_errors():
            self._file.flush()
            os.fsync(self._file.fileno())

    def check_not_taken_over(self) -> None:
        if not self._hidden.exists():
            raise Mus4mcError(f"another run is writing {self.path}, or has written it")

    def publish(self) -> None:
        self.check_not_taken_over()
        with self.naming_errors():
            self._file.close()
            self._hidden.replace(self.path)

    def discard(self) -> None:
        with suppress(OSError):  # closing flushes, and the disk may be full
            self._file.close()
        self._hidden.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class StandardOutput(PendingFile):
    """Standard output, for code that writes to a pending file."""

    def __init__(self) -> None:
        self.size = 0

    def write(self, data: bytes | memoryview) -> None:
        sys.stdout.flush()
        left = memoryview(data)
        while left:  # an unbuffered stream may take only a part
            left = left[sys.stdout.buffer.write(left) :]
        sys.stdout.buffer.flush()
        self.size += len(data)

    def _nothing(self) -> None:
        pass

    start_saving = save = publish = discard = _nothing


def open_output(path: PathLike) -> PendingFile:
    return StandardOutput() if path == STANDARD_STREAM else PendingFile(path)


def to_bytes(text: str) -> bytes:
    """The inverse of how `reading` decodes, so that users' names come out as they came in."""
    return text.encode(errors="surrogateescape")


def write_whole(path: PathLike, content: str | bytes) -> None:
    with open_output(path) as file:
        file.write(to_bytes(content) if isinstance(content, str) else content)
        file.publish()


def remove_unfinished(path: Path) -> None:
    """Remove what killed runs left on their way to `path`."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}{UNFINISHED}"):
        leftover.unlink(missing_ok=True)
