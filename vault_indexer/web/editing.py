"""The editor, for a whole note or for one entry. Whatever stops a save, the typed text is kept."""

from contextlib import suppress
from difflib import unified_diff

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from vault_indexer.edits.drafts import Draft, Drafts
from vault_indexer.edits.notebook import Referenced, Source
from vault_indexer.errors import NotFound, Refused, VaultError
from vault_indexer.notes.document import Document
from vault_indexer.notes.inline import without_bookkeeping
from vault_indexer.notes.references import Target
from vault_indexer.secrets.finding import ALLOW_MARK
from vault_indexer.sync.edits import MINE, Clash, merge_edit
from vault_indexer.vault import Vault
from vault_indexer.web.actions import Page, action, report
from vault_indexer.web.formatting import fingerprint, note_url
from vault_indexer.web.live import live
from vault_indexer.write.change import Saved
from vault_indexer.write.leaks import secrets_in

editing = Blueprint("editing", __name__)


@editing.route("/edit", methods=["GET", "POST"])
@action
def edit(vault: Vault) -> Page:
    """A save is merged with what others wrote meanwhile. Only where both changed the same text is the user asked."""
    path = request.args["path"]
    if request.method == "GET":
        if draft := _drafts().of(path):
            return _editor(draft, is_resumed=True)
        text = _text_of(_source(vault, path))
        return _editor(Draft(path, text, text))
    draft = _keep_typed(path)
    try:
        if not (source := _source_wherever_moved(vault, path)):
            return _save_again(vault, draft) if "again" in request.form else _editor(draft, is_gone=True)
        theirs = _text_of(source)
        merged, clashes = merge_edit(source.path, draft.base, draft.text, theirs, request.form.get("keep", MINE))
        if clashes and not _has_chosen(clashes):
            return _editor(draft, clashes=clashes)
        document = Document.load(source.data)
        document.retype(merged)
        saved = vault.notes.replace(source, document.dump())
    except VaultError as error:
        return _editor(draft, problem=_for_the_page(error))
    _drafts().drop(draft.id)
    done = "Saved" if theirs == draft.base else "Saved, together with what was written meanwhile"
    return report(vault, saved, done, note_url(saved.path))


def _save_again(vault: Vault, draft: Draft) -> Response:
    saved = vault.notes.create(draft.target, draft.text.encode())
    _drafts().drop(draft.id)
    return report(vault, saved, "Saved as a note again", note_url(saved.path))


@editing.route("/correct", methods=["GET", "POST"])
@action
def correct(vault: Vault) -> Page:
    """The reference has the hash of the entry that was shown, so no other text can be replaced."""
    reference = request.args["ref"]
    if request.method == "GET":
        if draft := _drafts().of(reference):
            return _editor(draft, is_resumed=True)
        source, [entry] = _source(vault, reference), vault.notes.entries(reference)
        text, line = _words_of(entry), Target.parse(entry.ref).first or 1
        header = Document.load(source.data).header
        # Fields, a sentence that repeats a field, and an item with sub-items are more than one run of words.
        if line <= header.stop or header.text("value") or "\n" in text:
            return redirect(url_for("editing.edit", path=source.path, line=line))
        return _editor(Draft(reference, text, text), around=_neighbours(vault.notes.entries(source.path)).get(entry))
    draft = _keep_typed(reference)
    try:
        if "whole" in request.form:
            return _widened(vault, draft)
        if not draft.text.strip():
            return _editor(draft, is_empty=True)
        try:
            return _save_entry(vault, draft, reference)
        except NotFound:
            return _settle_changed_entry(vault, draft)
    except VaultError as error:
        return _editor(draft, problem=_for_the_page(error))


def _widened(vault: Vault, draft: Draft) -> Response:
    """Leads to the editor of the whole note, with what was typed for the entry. If that is gone, it ends the note."""
    source = _source(vault, Target.parse(draft.target).name)
    lines = (base := _text_of(source)).split("\n")
    first = (last := len(lines) - (not lines[-1])) + 1
    with suppress(NotFound):
        [entry] = vault.notes.entries(draft.target)
        place = Target.parse(entry.ref)
        first, last = place.first or first, place.last or last
    if draft.text != draft.base:
        # The entry's comments were not shown. Where one stands amid its words, the old line stays beside the new.
        old = "\n".join(lines[first - 1 : last])
        is_in_one_piece = draft.base and draft.base in old
        lines[first - 1 : last] = [
            old.replace(draft.base, draft.text, 1) if is_in_one_piece else f"{old}\n{draft.text}".lstrip("\n")
        ]
        _drafts().keep(Draft(source.path, base, "\n".join(lines)), draft.id)
    return redirect(url_for("editing.edit", path=source.path, line=first), 303)


def _save_entry(vault: Vault, draft: Draft, reference: str) -> Response:
    updated = vault.facts.update(reference, draft.text)
    _drafts().drop(draft.id)
    return report(vault, updated, "Corrected", note_url(updated.ref or updated.path))


def _settle_changed_entry(vault: Vault, draft: Draft) -> Page:
    """Shows the entry as it is now beside the draft, and then keeps the one that the user chooses."""
    entry = _what_it_became(vault, draft)
    clashes = [Clash(draft.text, _words_of(entry))]
    if not _has_chosen(clashes):
        return _editor(draft, clashes=clashes)
    if request.form["keep"] == MINE:
        return _save_entry(vault, draft, entry.ref)
    _drafts().drop(draft.id)
    return report(vault, Saved([]), "Kept", note_url(entry.ref))


def _what_it_became(vault: Vault, draft: Draft) -> Referenced:
    """The entry that has taken the place of the one that was shown, between the same two entries."""
    path = Target.parse(draft.target).name
    source = _source_wherever_moved(vault, path)
    neighbours = _neighbours(vault.notes.entries(source.path) if source else [])
    found = [entry for entry, around in neighbours.items() if around == request.form.get("around")]
    if len(found) != 1:
        raise NotFound(f"{path} no longer has that entry. Your draft is kept")
    return found[0]


def _neighbours(entries: list[Referenced]) -> dict[Referenced, str]:
    """For each entry, the hashes of the entries above and below it."""
    hashes = ["", *(entry.ref.rpartition("@")[2] for entry in entries), ""]
    return {entry: f"{hashes[number]} {hashes[number + 2]}" for number, entry in enumerate(entries)}


def _words_of(entry: Referenced) -> str:
    return without_bookkeeping(entry.text).rstrip()


def _has_chosen(clashes: list[Clash]) -> bool:
    """True if the form chooses between exactly these texts."""
    return "keep" in request.form and request.form.get("shown") == fingerprint(repr(clashes))


@editing.post("/draft")
def keep_draft() -> str:
    """The page sends its text as one types, and gets the draft's id. Text that arrives after its save is not kept."""
    return "" if request.form["once"] in live().outcomes else _keep_typed(request.form["target"]).id


@editing.post("/discard")
def discard_draft() -> Page:
    """Asks first, and shows what would be lost, since the draft may have been typed in another tab."""
    if "sure" not in request.form and (draft := _keep_typed(request.form["target"])).text != draft.base:
        lost = "\n".join(unified_diff(draft.base.split("\n"), draft.text.split("\n"), n=0, lineterm=""))
        return render_template("discard.html", draft=draft, lost=lost.split("\n", 2)[2])
    _drafts().drop(request.form["draft"])
    return redirect(url_for("pages.home"), 303)


def _editor(draft: Draft, clashes: list[Clash] | None = None, **state: object) -> str:
    path, shown = Target.parse(draft.target).name, fingerprint(repr(clashes))
    return render_template("edit.html", draft=draft, path=path, clashes=clashes, shown=shown, **state)


def _drafts() -> Drafts:
    return Drafts(live().root)


def _keep_typed(target: str) -> Draft:
    draft = Draft(target, *(_with_line_feeds(request.form[name]) for name in ("base", "text")))
    _drafts().keep(draft, request.form.get("draft", ""))
    return draft


def _source(vault: Vault, target: str) -> Source:
    source = vault.notes.source(target)
    if secrets_in(source.data):
        raise Refused(f"{source.path} holds a secret, which this page never shows; run `vault credential migrate`")
    return source


def _source_wherever_moved(vault: Vault, path: str) -> Source | None:
    """Another note may have the same lines, so only a rename that git has recorded leads to a new path."""
    with suppress(NotFound):
        return _source(vault, path)
    with suppress(NotFound):
        if moved_to := vault.history.renamed_to(path):
            return _source(vault, moved_to)
    return None


def _text_of(source: Source) -> str:
    return _with_line_feeds("".join(Document.load(source.data).lines))


def _with_line_feeds(text: str) -> str:
    """A form changes every line ending, so texts are compared without them."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _for_the_page(error: VaultError) -> str:
    return str(error).replace("pass --allow-secret", f"end that line with <!-- {ALLOW_MARK} -->")
