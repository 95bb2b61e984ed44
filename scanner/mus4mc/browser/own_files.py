"""Write into a folder that may be the user's, replacing only files that we wrote and that nobody has edited."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import PendingFile, check_outputs, to_bytes, write_whole

MANIFEST = "mus4mc-files.json"
_MANIFEST_KEY = "sha256_of_files_written_by_mus4mc_view"
Content = str | bytes | Callable[[PendingFile], None]  # a file's text or bytes, or what writes them


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _not_ours(path: Path) -> Mus4mcError:
    return Mus4mcError(f"{path} was not written by mus4mc, or has been edited; move it, or --write to another folder")


def _read_manifest(path: Path) -> dict[str, list[str]]:
    """Return the checksums that each file may have."""
    if path.is_symlink():
        raise _not_ours(path)
    if not path.exists():
        return {}
    try:
        checksums = json.loads(path.read_bytes())[_MANIFEST_KEY]
        return {name: list(own) for name, own in checksums.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _not_ours(path) from error


def write_own_files(
    folder: Path, contents: Mapping[str, Content], inputs: Iterable[PathLike | None], is_ours: Callable[[Path], bool]
) -> None:
    """Write all files or none. `is_ours` may vouch for one that the folder's list of checksums does not hold."""
    checksums = _read_manifest(folder / MANIFEST)
    replaced = {}  # the checksums of the files that are there now
    for name in contents:
        path = folder / name
        if path.is_file() and not path.is_symlink():
            replaced[name] = sha256_of(path)
        is_listed = replaced.get(name) in checksums.get(name, [])
        if (path.exists() or path.is_symlink()) and not is_listed and not is_ours(path):
            raise _not_ours(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Mus4mcError(f"cannot make the folder {folder}: {error.strerror}") from error
    links = [folder / name for name in contents if (folder / name).is_symlink()]
    check_outputs([folder / name for name in (*contents, MANIFEST) if folder / name not in links], inputs)
    for link in links:  # a write would follow it
        link.unlink()
    with ExitStack() as stack:
        pending = {name: stack.enter_context(PendingFile(folder / name)) for name in contents}
        for name, content in contents.items():
            if callable(content):
                content(pending[name])
            else:
                pending[name].write(to_bytes(content) if isinstance(content, str) else content)
            pending[name].flush()
            # Both are listed, so that the folder is still ours if this run is killed between two renames.
            checksums[name] = sorted({sha256_of(pending[name].unfinished), replaced.get(name, "")} - {""})
        write_whole(folder / MANIFEST, json.dumps({_MANIFEST_KEY: checksums}, indent=1) + "\n")
        for file in pending.values():
            file.publish()
