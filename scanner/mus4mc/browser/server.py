"""Serve tracks to igv.js on loopback."""

import io
import json
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

from werkzeug.exceptions import NotFound
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.utils import send_file
from werkzeug.wrappers import Request, Response

from mus4mc.browser.page import Page
from mus4mc.browser.track_set import TrackSet
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome_index import stamp_of
from mus4mc.io.paths import PathLike

_STATIC = Path(__file__).parent / "static"
_PAGE_TYPES = {"": "text/html", "view.js": "text/javascript", "igv.min.js": "text/javascript"}
_HEADERS = {
    # No name in a track can run a script or reach another host, whatever igv.js does with it.
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _Silent(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        pass


def _as_json(content: object, status: int = HTTPStatus.OK) -> Response:
    return Response(json.dumps(content), status, mimetype="application/json")


class Viewer:
    """A running server. Its `url` holds a secret, since others may be logged in to the same machine."""

    def __init__(self, track_set: TrackSet, locus: str | None, port: int) -> None:
        with ExitStack() as started:
            started.enter_context(track_set)
            self._page = Page(track_set, locus)
            self._files = {name: _STATIC / (name or "index.html") for name in _PAGE_TYPES} | self._page.files()
            watched = [track_set.genome.source, track_set.genome.readable, *(track.path for track in track_set.tracks)]
            self._stamps = {path: stamp_of(path) for path in watched}
            # Each request has a new thread, and a reader keeps a file open for every thread that has used it.
            self._reading = started.enter_context(ThreadPoolExecutor(1))
            self._prefix = f"/{secrets.token_urlsafe(16)}/"
            self._listen(port)
            self._started = started.pop_all()
        self.url = f"http://127.0.0.1:{self._server.port}{self._prefix}"

    def _listen(self, port: int) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise Mus4mcError(f"cannot listen on port {port}: {error}") from error
        with listener:
            application = Request.application(self._respond)
            self._server = make_server(
                "127.0.0.1", port, application, True, request_handler=_Silent, fd=listener.fileno()
            )
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()

    def _respond(self, request: Request) -> Response:
        if not request.path.startswith(self._prefix):
            raise NotFound
        address = request.path.removeprefix(self._prefix)
        try:
            if address not in _PAGE_TYPES:
                self._check_unchanged()
            response = self._send(address, request) if address in self._files else self._answer(address, request)
        except Mus4mcError as error:
            response = _as_json({"message": str(error)}, HTTPStatus.CONFLICT)
        response.headers.update(_HEADERS)
        return response

    def _check_unchanged(self) -> None:
        """igv.js remembers where a file's parts lie, and the labels describe the files as they were."""
        for path, stamp in self._stamps.items():
            if stamp_of(path) != stamp:
                raise Mus4mcError(f"{path.name} has changed since this view was opened. Run mus4mc view again.")

    def _send(self, address: str, request: Request) -> Response:
        content = self._files[address]
        source = content if isinstance(content, Path) else io.BytesIO(content)
        kind = _PAGE_TYPES.get(address, "application/octet-stream")
        return send_file(source, request.environ, kind, download_name="data", etag=False)

    def _answer(self, address: str, request: Request) -> Response:
        asked = request.args
        questions: dict[str, Callable[[], object]] = {
            "status": dict,
            "config.json": self._page.config,
            "find": lambda: self._page.find(asked["text"]),
            "shapes": lambda: self._reading.submit(
                self._page.shapes,
                int(asked["track"]),
                asked["contig"],
                int(asked["start"]),
                int(asked["end"]),
                float(asked["bases_per_pixel"]),
            ).result(),
        }
        if address not in questions:
            raise NotFound
        return _as_json(questions[address]())

    def open_browser(self) -> None:
        webbrowser.open(self.url)

    def wait(self) -> None:
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()
        self._started.close()


def view(
    tracks: PathLike | Sequence[PathLike],
    genome: PathLike,
    *,
    locus: str | None = None,
    feature: str | None = None,
    circular: str | Sequence[str] = (),
    contig_names: str | None = None,
    aliases: PathLike | None = None,
    port: int = 0,
) -> Viewer:
    """Start serving a scan's tracks, and genes or regions from GTF, GFF or BED files.

    `locus` is a region, a gene's name or "all". Use the result in a `with` block, and open its `url`.
    """
    return Viewer(TrackSet(tracks, genome, feature, contig_names, aliases, circular), locus, port)
