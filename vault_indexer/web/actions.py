"""The requests that change the vault. Each is one call of the public API, and so one Change."""

from collections.abc import Callable
from typing import NamedTuple

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from vault_indexer.errors import Conflict, Refused, VaultError
from vault_indexer.memory.change import Saved
from vault_indexer.memory.leaks import secrets_in
from vault_indexer.notes.splice import Document
from vault_indexer.notes.text import digest
from vault_indexer.vault import Vault
from vault_indexer.web.formatting import fingerprint, note_url
from vault_indexer.web.live import live, with_vault

actions = Blueprint("actions", __name__)


class _Previewed(NamedTuple):
    done: str
    run: Callable[[Vault, str, str | None], Saved]  # With no diff to hold it to, a dry run.


_PREVIEWED = {
    "forget": _Previewed("Forgotten", lambda vault, target, diff: vault.forget(target, dry_run=diff is None)),
    "undo": _Previewed("Undone", lambda vault, _, diff: vault.history.undo(dry_run=diff is None, diff=diff)),
}


@actions.route("/<any(forget, undo):action>", methods=["GET", "POST"])
@with_vault
def confirm(vault: Vault, action: str) -> str | Response:
    """It does only what was shown. If that has changed meanwhile, it is shown again."""
    (done, run), target = _PREVIEWED[action], request.args.get("target", "")
    preview = run(vault, target, None)
    shown = fingerprint(preview.diff)
    if request.method == "POST" and request.form["shown"] == shown:
        return _report(run(vault, target, preview.diff or ""), done, url_for("pages.search"))
    return render_template("confirm.html", action=action, preview=preview, shown=shown)


@actions.route("/edit", methods=["GET", "POST"])
@with_vault
def edit(vault: Vault) -> str | Response:
    """Whatever stops a save, the typed text comes back."""
    path, text, version, problem = request.args["path"], request.form.get("text"), "", None
    try:
        source = vault.notes.source(path)
        if secrets_in(source.data):
            raise Refused(f"{source.path} holds a secret, which this page never shows; run `vault credential migrate`")
        document, version = Document.load(source.data), digest(source.data)
        if text is None:
            text = "".join(document.lines)
        elif request.form["version"] != version:
            raise Conflict("the note was changed while you edited it. Saving again replaces that with your text")
        else:
            document.retype(text)
            return _report(vault.notes.replace(source, document.dump()), "Saved", note_url(source.path))
    except VaultError as error:
        if text is None:
            raise
        problem = str(error)
    return render_template("edit.html", path=path, text=text, version=version, problem=problem)


@actions.post("/proposal")
@with_vault
def settle_proposal(vault: Vault) -> Response:
    id, back = request.form["id"], url_for("pages.review", start=request.form.get("start", type=int) or None)
    if request.form["verdict"] == "reject":
        return _report(vault.proposals.reject(id), "Rejected", back)
    if request.form["diff"] != fingerprint(vault.proposals.show(id).diff):
        abort(409, "That proposal was made anew since you saw it; look at it again.")
    return _report(vault.proposals.approve(id), "Approved", back)


@actions.post("/dispute")
@with_vault
def settle_dispute(vault: Vault) -> Response:
    return _report(vault.sync.resolve(request.form["id"], request.form["keep"]), "Resolved", url_for("pages.review"))


@actions.post("/move")
@with_vault
def move(vault: Vault) -> Response:
    kind, id, status = (request.form[name] for name in ("kind", "id", "status"))
    moved = vault.records(kind).update(id, status=status)
    return _report(moved, f"Moved to {status}", url_for("pages.board", kind=kind, _anchor=moved.id))


def _report(saved: Saved, done: str, then: str) -> Response:
    outcome = f"{done}, but not committed: {saved.uncommitted}" if saved.uncommitted else done
    said = [f"{outcome}." if saved.changed else "Nothing was changed.", *getattr(saved, "warnings", ())]
    live().notice = " ".join(said)
    return redirect(then, 303)
