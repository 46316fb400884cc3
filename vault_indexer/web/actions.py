"""The requests that change the vault. Each is one Change, does only what its page showed, and does that once."""

from collections.abc import Callable
from functools import wraps
from urllib.parse import urlencode, urlsplit

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from vault_indexer.errors import Conflict, UsageError
from vault_indexer.forget.forgotten import Forgotten
from vault_indexer.notes.layout import TRANSCRIPTS, stored_path
from vault_indexer.sync.conflicts import Disputed
from vault_indexer.vault import Vault
from vault_indexer.web.formatting import fingerprint
from vault_indexer.web.live import Outcome, live, with_vault
from vault_indexer.web.switch import from_home
from vault_indexer.write.change import Saved

actions = Blueprint("actions", __name__)

Page = str | Response


def action(view: Callable[..., Page]) -> Callable[..., Page]:
    """Has a form act once. If it is sent again, as by a double click, it gets the first outcome."""

    @with_vault
    @wraps(view)
    def run(vault: Vault) -> Page:
        earlier = live().outcomes.get(request.form.get("once", ""))
        return redirect(earlier.address, 303) if earlier else view(vault)

    return run


def report(vault: Vault, saved: Saved, done: str, then: str) -> Response:
    """Leads to the page `then`, which says what was done."""
    outcome = f"{done}, but not committed: {saved.uncommitted}" if saved.uncommitted else done
    notice = [f"{outcome}." if saved.changed else "Nothing was changed.", *getattr(saved, "warnings", ())]
    if getattr(saved, "copies", None):
        notice.append("A copy that you had edited stays in MEMORY.md.")
    return lead_to(then, " ".join(notice), _id_for_undo(vault, saved))


def lead_to(page: str, notice: str, change: str | None = None) -> Response:
    parts, once = urlsplit(page), request.form["once"]
    address = parts._replace(query="&".join(filter(None, [parts.query, urlencode({"done": once})]))).geturl()
    live().outcomes[once] = Outcome(notice, change, address)
    return redirect(address, 303)


def _id_for_undo(vault: Vault, saved: Saved) -> str | None:
    for change in vault.history.recent() if saved.changed else ():
        if set(change.paths) >= set(saved.changed) and (not saved.commit or saved.commit.startswith(change.id)):
            return change.id
    return None


@actions.route("/forget", methods=["GET", "POST"])
@action
def forget(vault: Vault) -> Page:
    target = request.args["target"]
    preview = vault.forget(target, dry_run=True)
    if request.form.get("shown") == fingerprint(preview.diff):
        gone = vault.forget(target)
        return report(vault, gone, "Forgotten", _page_after(vault, gone))
    is_committed = any(not stored_path(each.path).startswith(f"{TRANSCRIPTS}/") for each in preview.removed)
    return render_template("confirm.html", action="forget", preview=preview, is_committed=is_committed)


def _page_after(vault: Vault, gone: Forgotten) -> str:
    """Whoever forgets a line of a conversation is led back to that place in it."""
    if gone.path.startswith(f"{TRANSCRIPTS}/") and gone.path in vault.notes.of_conversation(gone.path):
        return url_for("pages.note", path=gone.path, near=gone.start_line, _anchor="near")
    return url_for("pages.home")


@actions.route("/undo", methods=["GET", "POST"])
@action
def undo(vault: Vault) -> Page:
    change = request.args.get("change")
    preview = vault.history.undo(change, dry_run=True)
    if request.form.get("shown") == fingerprint(preview.diff):
        return report(vault, vault.history.undo(change, diff=preview.diff or ""), "Undone", url_for("pages.home"))
    return render_template("confirm.html", action="undo", preview=preview)


@actions.post("/proposal")
@action
def settle_proposal(vault: Vault) -> Response:
    id, back = request.form["id"], url_for("pages.review", start=request.form.get("start", type=int) or None)
    _require_as_shown(vault.proposals.show(id).diff, "that proposal was made anew")
    if request.form["verdict"] == "reject":
        return report(vault, vault.proposals.reject(id), "Rejected", back)
    return report(vault, vault.proposals.approve(id), "Approved", back)


@actions.post("/dispute")
@action
def settle_dispute(vault: Vault) -> Response:
    name = request.form["id"]
    now = next((each for each in vault.sync.conflicts() if f"{each.path}#{each.id}" == name), None)
    _require_as_shown(state_of_dispute(vault, now) if now else "gone", "that dispute was edited or settled")
    return report(vault, vault.sync.resolve(name, request.form["keep"]), "Resolved", url_for("pages.review"))


@actions.post("/move")
@action
def move(vault: Vault) -> Response:
    kind, id, status = (request.form[name] for name in ("kind", "id", "status"))
    register = vault.records(kind)
    _require_as_shown(now := register.find(id).status, f"that {kind} has become {now}")
    moved = register.update(id, status=status)
    return report(vault, moved, f"Moved to {status}", url_for("pages.board", kind=kind, _anchor=moved.id))


@actions.post("/hand-over")
@action
def remove_hand_over(vault: Vault) -> Response:
    mark, conversation = request.form["mark"], request.form["conversation"]
    words = (each.words for each in vault.hand_overs().get(mark, ()) if each.conversation == conversation)
    _require_as_shown(next(words, None), "that hand-over was continued or removed")
    return report(vault, vault.remove_hand_over(mark, conversation), "Removed", url_for("pages.projects"))


@actions.post("/memory")
@action
def switch_memory(vault: Vault) -> Response:
    folder = request.form["folder"].strip()
    if not folder.startswith(("/", "~")):
        raise UsageError("Give the folder's whole path, such as ~/clients.")
    if request.form["memory"] == "off":
        notice = (
            f"Memory is off in and below {from_home(vault.projects.off(folder).folder)}. What was kept before stays."
        )
    else:
        notice = f"Memory is on in {from_home(vault.projects.on(folder).folder)}."
    return lead_to(url_for("pages.projects"), notice)


def state_of_dispute(vault: Vault, dispute: Disputed) -> str:
    """A dispute's two texts, or for two files, the diff that keeping the second would make."""
    if dispute.kind == "file":
        return vault.sync.resolve(f"{dispute.path}#{dispute.id}", "second", dry_run=True).diff or ""
    return repr(dispute.options)


def _require_as_shown(now: str | None, what_happened: str) -> None:
    if request.form["shown"] != fingerprint(now):
        raise Conflict(f"Nothing was done, because {what_happened} since you saw it. Go back, and look at it again.")
