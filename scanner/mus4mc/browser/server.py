"""Serve tracks to igv.js on loopback."""

import html
import io
import json
import secrets
import socket
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from werkzeug.exceptions import NotFound
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.utils import send_file
from werkzeug.wrappers import Request, Response

from mus4mc.browser.track_set import WIDEST_TEXT_VIEW, Track, TrackSet, open_track_set
from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike

_STATIC = Path(__file__).parent / "static"
_PAGE_TYPES = {"": "text/html", "view.js": "text/javascript", "igv.min.js": "text/javascript"}
# No name in a track can run a script or reach another host, whatever igv.js does with it.
_POLICY = "default-src 'self' data: blob:; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'"


def _track_config(track: Track, address: str) -> dict[str, Any]:
    label = html.escape(track.path.name)  # igv.js shows it as HTML
    config: dict[str, Any] = {"name": label, "url": address, "format": track.format.lower()}
    if track.tabix:
        config["indexURL"] = address + track.tabix.suffix
        config["visibilityWindow"] = -1 if track.is_density else WIDEST_TEXT_VIEW
    if track.format == "bed":
        return config | {"type": "annotation", "displayMode": "COLLAPSED", "height": 45, "color": "#b2182b"}
    if track.is_density:
        return config | {"type": "wig", "autoscale": True, "min": 0, "color": "#1b7837", "height": 70}
    return config | {"type": "wig", "autoscale": False, "min": 0, "max": 1, "color": "#2166ac", "height": 70}


def _site(track_set: TrackSet) -> dict[str, Path | bytes]:
    """Return all that is served, by address. No address comes from a user's file name."""
    files: dict[str, Path | bytes] = {name: _STATIC / (name or "index.html") for name in _PAGE_TYPES}
    files |= {"genome.fa": track_set.genome.readable, "genome.fai": track_set.fasta_index()}
    reference = {
        "id": "genome",
        "name": track_set.genome.source.name,
        "fastaURL": "genome.fa",
        "indexURL": "genome.fai",
    }
    if block_index := track_set.genome.gzi.read_bytes():
        files["genome.gzi"], reference["compressedIndexURL"] = block_index, "genome.gzi"
    configs = []
    for number, track in enumerate(track_set.tracks):
        address = f"track{number}.{track.format}{'.gz' * (track.path.suffix.lower() == '.gz')}"
        files[address] = track.path
        if track.tabix:
            files[address + track.tabix.suffix] = track.tabix
        configs.append(_track_config(track, address))
    config = {"reference": reference | {"wholeGenomeView": False}, "locus": track_set.locus_text, "tracks": configs}
    return files | {"config.json": json.dumps(config).encode()}


class _Silent(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        pass


class Viewer:
    """A running server. Its address holds a secret, since others may be logged in to the same machine."""

    def __init__(self, files: dict[str, Path | bytes], port: int) -> None:
        prefix = f"/{secrets.token_urlsafe(16)}/"
        self._files = {prefix + name: content for name, content in files.items()}
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise Mus4mcError(f"cannot listen on port {port}: {error}") from error
        with listener:
            application = Request.application(self._respond)
            self._server = make_server(
                "127.0.0.1", port, application, True, request_handler=_Silent, fd=listener.fileno()
            )
        self.url = f"http://127.0.0.1:{self._server.port}{prefix}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()

    def _respond(self, request: Request) -> Response:
        if (content := self._files.get(request.path)) is None:
            raise NotFound
        source = content if isinstance(content, Path) else io.BytesIO(content)
        kind = _PAGE_TYPES.get(request.path.rpartition("/")[2], "application/octet-stream")
        response = send_file(source, request.environ, kind, download_name="data", etag=False)
        response.headers["Content-Security-Policy"] = _POLICY
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    def open_browser(self) -> None:
        webbrowser.open(self.url)

    def wait(self) -> None:
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()


def view(
    tracks: PathLike | Sequence[PathLike],
    genome: PathLike,
    *,
    locus: str | None = None,
    contig_names: str | None = None,
    aliases: PathLike | None = None,
    port: int = 0,
) -> Viewer:
    """Start serving. Use the result in a `with` block, and open its `url`."""
    return Viewer(_site(open_track_set(tracks, genome, locus, contig_names, aliases)), port)
