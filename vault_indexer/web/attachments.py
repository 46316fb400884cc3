"""Finds and serves the files in the vault that are no notes, such as pictures."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from flask import Blueprint, abort, request, send_file
from werkzeug.wrappers import Response

from vault_indexer.notes.links import name_of, resolve
from vault_indexer.web.live import live

attachments = Blueprint("attachments", __name__)

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".svg")
# Text files are left out, since their secrets could not be masked.
_OTHERS = re.compile(r"(?i)\.(?:pdf|epub|mp3|m4a|wav|ogg|flac|mp4|mov|mkv|ogv|webm|3gp|docx|xlsx|pptx|od[tsp]|zip)\Z")


def is_picture(name: str) -> bool:
    return name.lower().endswith(_PICTURES) and "//" not in name


def is_attachment(name: str) -> bool:
    return is_picture(name) or bool(_OTHERS.search(name) and "//" not in name)


class Attachments:
    """Finds the attachments of one page. The vault is walked once, and only if the page names one."""

    def __init__(self, root: str) -> None:
        self._root = root

    def find(self, written: str, source: str) -> str | None:
        """Its path, found by the rules for links to notes, which is why each name is given the ending .md."""
        if not is_attachment(written):
            return None
        found = resolve(f"{written}.md", source, lambda name: self._by_name.get(name, []))
        return found and found.removesuffix(".md")

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for folder, folders, files in os.walk(self._root):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            for name in filter(is_attachment, files):
                found[name_of(name)].append(os.path.relpath(os.path.join(folder, f"{name}.md"), self._root))
        return found


@attachments.get("/picture")
def download() -> Response:
    """Sends the file as a download, so that an SVG or a PDF is never opened as one of the dashboard's pages."""
    root, path = Path(live().root), request.args["path"].replace("\0", "")
    file = (root / path).resolve()
    if not (file.is_relative_to(root) and is_attachment(file.name) and file.is_file()):
        abort(404, "The vault has no such attachment.")
    return send_file(file, as_attachment=True)
