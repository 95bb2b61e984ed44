"""Write files that appear under their names only when whole."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io.paths import INDEX_SUFFIXES, STANDARD_OUTPUT, PathLike, descriptor_of
from mus4mc.io.unfinished import hidden_name, open_locked, remove_abandoned


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike | None]) -> None:
    """Refuse outputs that cannot be written, repeat, or would replace an input."""
    existing = [path for path in inputs if path is not None and Path(path).exists()]
    seen = set()
    for output in outputs:
        is_stream, path = descriptor_of(output) is not None, Path(output).resolve()
        if path in seen:
            raise UsageError(f"{output} is named as an output twice")
        seen.add(path)
        if is_stream:
            continue
        if not path.parent.is_dir():
            raise Mus4mcError(f"cannot write {output}: there is no directory {path.parent}")
        if path.exists():
            if any(path.samefile(source) for source in existing):
                raise UsageError(f"{output} is an input, and would be overwritten")
            if not path.is_file() or not os.access(path, os.W_OK):
                raise Mus4mcError(f"cannot write {output}: it is there, and is not a writable file")
        remove_abandoned(path.parent)
        PendingFile(path).discard()


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Mus4mcError(f"cannot write {path}: {error.strerror}") from error


def _save_and_forget(descriptor: int) -> None:
    """Pages that are dropped from the cache serve the next writes, which is quicker than finding new ones."""
    os.fsync(descriptor)
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


class PendingFile:
    """A file under a unique hidden name, which `publish` renames. Leaving its `with` block discards it."""

    def __init__(self, path: PathLike) -> None:
        self.name, self.path = path, Path(path).resolve()  # as it was given, and past any link
        self.size = 0
        self._saving: Future[None] | None = None
        with naming_errors(self.path):
            self.unfinished, self._file = self._open()
        self._keep_permissions()

    def _open(self) -> tuple[Path, BinaryIO]:
        while True:
            if file := open_locked(hidden := hidden_name(self.path), os.O_CREAT | os.O_EXCL):
                return hidden, file

    def _keep_permissions(self) -> None:
        """Whoever could not read the file that is to be replaced must not read this one."""
        with suppress(OSError):  # there is none, or the file system has no permissions
            earlier = self.path.stat()
            os.fchmod(self._file.fileno(), stat.S_IMODE(earlier.st_mode))
            os.fchown(self._file.fileno(), -1, earlier.st_gid)

    def write(self, data: bytes | memoryview) -> None:
        with naming_errors(self.path):
            self.size += self._file.write(data)

    def flush(self) -> None:
        with naming_errors(self.path):
            self._file.flush()

    def overwrite_start(self, data: bytes) -> None:
        with naming_errors(self.path):
            self._file.flush()
            os.pwrite(self._file.fileno(), data, 0)

    def start_saving(self) -> None:
        """Have another thread see the bytes so far on disk, so that `save` has little left to wait for."""
        if self._saving is None or self._saving.done():
            self._check_saving()
            saver = ThreadPoolExecutor(1)
            self._saving = saver.submit(_save_and_forget, self._file.fileno())
            saver.shutdown(wait=False)

    def _check_saving(self) -> None:
        """The system reports a failed write only once, and it may have been to that thread."""
        if self._saving:
            with naming_errors(self.path):
                self._saving.result()

    def save(self) -> None:
        """Wait until the bytes are on disk."""
        self._check_saving()
        with naming_errors(self.path):
            self._file.flush()
            os.fsync(self._file.fileno())

    def check_not_taken_over(self) -> None:
        if not self.unfinished.exists():
            raise Mus4mcError(f"another run is writing {self.path}, or has written it")

    def publish(self) -> None:
        self.check_not_taken_over()
        with naming_errors(self.path):
            self._file.flush()
            # Closing reports late errors, and meanwhile a twin keeps the lock.
            with os.fdopen(os.dup(self._file.fileno()), "wb"):
                self._file.close()
                self.unfinished.replace(self.path)

    def _close(self) -> None:
        wait(filter(None, [self._saving]))
        with suppress(OSError):  # closing flushes, and the disk may be full
            self._file.close()

    def discard(self) -> None:
        self._close()
        self.unfinished.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


class ResumableFile(PendingFile):
    """A pending file at a known place. It outlives a failed run, and the next run writes over it from the start."""

    def __init__(self, path: PathLike, unfinished: Path) -> None:
        self.unfinished = unfinished
        super().__init__(path)

    def _open(self) -> tuple[Path, BinaryIO]:
        self.unfinished.parent.mkdir(exist_ok=True)
        if not (file := open_locked(self.unfinished, os.O_CREAT)):
            raise Mus4mcError(f"another run is writing {self.path}")
        return self.unfinished, file

    def save(self) -> None:
        with naming_errors(self.path):
            self._file.truncate(self.size)
        super().save()

    def discard(self) -> None:
        self._close()


class Stream(PendingFile):
    """Standard output or another open file, for code that writes to a pending file."""

    def __init__(self, name: PathLike, descriptor: int) -> None:
        self.name, self.size, self._descriptor = name, 0, descriptor

    def write(self, data: bytes | memoryview) -> None:
        sys.stdout.flush()
        write = sys.stdout.buffer.write if self._descriptor == STANDARD_OUTPUT else partial(os.write, self._descriptor)
        left = memoryview(data)
        while left:  # an unbuffered stream may take only a part
            left = left[write(left) :]
        sys.stdout.buffer.flush()
        self.size += len(data)

    def _nothing(self) -> None:
        pass

    flush = start_saving = save = publish = discard = _nothing


def open_output(path: PathLike) -> PendingFile:
    descriptor = descriptor_of(path)
    return PendingFile(path) if descriptor is None else Stream(path, descriptor)


def remove_indexes(path: PathLike) -> None:
    """An old tabix index must never meet new data."""
    for name in {Path(path), Path(path).resolve()}:
        for suffix in INDEX_SUFFIXES:
            Path(f"{name}{suffix}").unlink(missing_ok=True)


def to_bytes(text: str) -> bytes:
    """The inverse of how `reading` decodes, so that users' names come out as they came in."""
    return text.encode(errors="surrogateescape")


def write_whole(path: PathLike, content: str | bytes) -> None:
    with open_output(path) as file:
        file.write(to_bytes(content) if isinstance(content, str) else content)
        file.publish()
