"""Puts the dashboard together, and serves it on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, g, render_template
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from vault_indexer.errors import NotFound, UsageError, VaultError
from vault_indexer.web import actions, attachments, editing, formatting, told, views
from vault_indexer.web.guard import Guard
from vault_indexer.web.live import LiveVault

_HOST = "127.0.0.1"
# A note at its largest, before and after an edit, with every byte escaped.
_MAX_REQUEST_BYTES = 200_000_000


class Dashboard:
    """The server. `url` holds the token. `ticket_url` leads there once."""

    def __init__(self, live: LiveVault, port: int) -> None:
        guard = Guard(create_app(live))
        try:
            server: Any = create_server(
                guard, host=_HOST, port=port, ident="vault", max_request_body_size=_MAX_REQUEST_BYTES
            )
        except OSError as error:
            raise VaultError(f"cannot listen on port {port} ({error.strerror}); give another --port") from None
        self._server, base = server, f"http://{_HOST}:{server.effective_port}"
        self.url, self.ticket_url = f"{base}/{guard.token}/", f"{base}/{guard.ticket}"

    def run(self) -> None:
        """Returns on Ctrl-C."""
        self._server.run()


@contextmanager
def dashboard(root: str, port: int) -> Iterator[Dashboard]:
    live = LiveVault(root)
    try:
        yield Dashboard(live, port)
    finally:
        live.close()


def create_app(live: LiveVault) -> Flask:
    app = Flask(__name__, template_folder="pages")
    app.config.update(MAX_FORM_MEMORY_SIZE=_MAX_REQUEST_BYTES, LIVE=live)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update({each.__name__: each for each in formatting.FILTERS})
    for blueprint in (views.pages, told.told, actions.actions, editing.editing, attachments.attachments):
        app.register_blueprint(blueprint)
    for kind in (VaultError, OSError, HTTPException):
        app.register_error_handler(kind, _error_page)
    return app


def _error_page(error: Exception) -> tuple[str, int]:
    if "switch" not in g:  # The address may name no project, and the page's links must lead away from that.
        g.project = None
    if isinstance(error, HTTPException):
        return render_template("error.html", message=error.description), error.code or 500
    status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, UsageError) else 409
    return render_template("error.html", message=str(error)), status
