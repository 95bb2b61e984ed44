"""Files that are still being written, and those that killed runs left behind.

A writer holds a lock on its file, which the system lets go of however the process ends.
"""

import fcntl
import glob
import os
import secrets
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

UNFINISHED = ".part"
# On some cluster file systems a lock is seen only on its own node, so a name says which node wrote it.
_THIS_HOST = f"{zlib.crc32(os.uname().nodename.encode()) & 0xFFFF:04x}"
_HEX = "[0-9a-f]"


def hidden_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{_THIS_HOST}{secrets.token_hex(2)}{UNFINISHED}")


def open_locked(path: Path, flags: int) -> BinaryIO | None:
    """Open a file for writing, without emptying it. Return None if another process has it."""
    try:
        file = os.fdopen(os.open(path, os.O_WRONLY | flags, 0o666), "wb")
    except FileExistsError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        _lock(file)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # its last holder may have just moved it
            return file
    file.close()
    return None


def _lock(file: BinaryIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:  # Lustre may be mounted without locks, and writing must still work
        pass


def remove_abandoned(folder: Path) -> None:
    """Remove the unfinished files whose writers, on this machine, are dead."""
    for leftover in folder.glob(f".*.{_THIS_HOST}{_HEX * 4}{UNFINISHED}"):
        with suppress(OSError), leftover.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            leftover.unlink()


def is_being_written_in(folder: Path) -> bool:
    remove_abandoned(folder)
    return any(folder.glob(f".*{UNFINISHED}"))


def take_over(path: Path) -> None:
    """Remove what any other run, dead or alive, has written on its way to `path`."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{_HEX * 8}{UNFINISHED}"):
        leftover.unlink(missing_ok=True)
