"""The pages that only read."""

import calendar
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from threading import Lock
from typing import Any, NamedTuple

from flask import Blueprint, g, redirect, render_template, request, url_for
from markupsafe import Markup
from werkzeug.wrappers import Response

from vault_indexer.doctor.examine import examine
from vault_indexer.edits.drafts import Drafts
from vault_indexer.edits.notebook import Referenced
from vault_indexer.errors import ConfigError, GitError, NotFound, VaultError
from vault_indexer.facts.projects import Known
from vault_indexer.history.log import Commit
from vault_indexer.index.terms import fold
from vault_indexer.notes.header import Header, HeaderField, read_header
from vault_indexer.notes.layout import TRANSCRIPTS, date_of
from vault_indexer.notes.projects import Project
from vault_indexer.notes.references import Target
from vault_indexer.vault import Vault
from vault_indexer.view.filter import days_of
from vault_indexer.web import drawing
from vault_indexer.web.actions import state_of_dispute
from vault_indexer.web.attachments import Attachments
from vault_indexer.web.chat import messages_in
from vault_indexer.web.formatting import note_url, short_name
from vault_indexer.web.live import live, with_vault
from vault_indexer.web.rendering import Rendering
from vault_indexer.web.switch import switch

pages = Blueprint("pages", __name__)

_LISTS, _OTHERS = ("tag", "category", "path"), ("since", "until", "as_of", "source", "scope", "include_superseded")
_HITS, _PASSING, _PAGE, _COLUMN, _HISTORY_ROWS = 20, 100, 20, 30, 10
_SHOWN_LINES, _COMMITS_SEARCHED = 2000, 200
# Each examination loads a model.
_examining = Lock()


class _HistoryRow(NamedTuple):
    """A commit's subject never quotes a note, so an `entry` that it wrote tells it from the others."""

    commit: Commit
    entry: Referenced | None
    is_undoable: bool


@pages.app_context_processor
def _on_every_page() -> dict[str, object]:
    outcome = live().outcomes.get(request.args.get("done", ""))
    return {"root": live().root, "outcome": outcome, "switch": g.get("switch")}


@pages.app_template_global()
def new_token() -> str:
    return secrets.token_urlsafe(9)


@pages.app_url_defaults
def _keep_the_project(endpoint: str, values: dict[str, Any]) -> None:
    if endpoint not in ("static", "attachments.download"):
        values.setdefault("project", g.get("project", request.args.get("project")) or None)


@pages.get("/")
@with_vault
def home(vault: Vault) -> str:
    """The timeline, or else the hits of a search. With `part` it is only that list, as one types or scrolls."""
    query, mode = request.args.get("q", "").strip(), request.args.get("mode", "hybrid")
    typed = {name: value for name in (*_LISTS, *_OTHERS) if (value := request.args.get(name, "").strip())}
    filters: dict[str, Any] = {
        name: [each for each in value.split(",") if each.strip()] if name in _LISTS else value
        for name, value in typed.items()
    }
    shown: dict[str, object] = {"query": query, "mode": mode, "filters": typed}
    try:
        chosen = switch().limited(vault)
        if query:
            found = chosen.search(query, request.args.get("n", _HITS, int), mode, explain=True, **filters)
            successions = vault.history.successions([(hit.path, hit.start_line) for hit in found.results])
            shown |= {"found": found, "successions": successions}
        elif filters:
            reader = chosen.seen_by(filters.pop("scope", None))
            shown["passing"], shown["passed"] = reader.notes.passing(_PASSING, **filters)
        else:
            day, skip, kind = request.args.get("day"), request.args.get("skip", 0, int), request.args.get("kind")
            shown |= {"timeline": chosen.history.timeline(day, skip, kind or None), "drafts": Drafts(vault.root).all()}
    except VaultError as error:
        shown["problem"] = str(error)
    if request.args.get("part") == "earlier" and "timeline" in shown:
        return render_template("timeline.html", is_continued=True, **shown)
    return render_template("results.html" if "part" in request.args else "home.html", **shown)


@pages.get("/suggestions")
@with_vault
def suggestions(vault: Vault) -> str:
    """These take a look at every note, so they are fetched only when the filters are opened."""
    chosen = switch().limited(vault)
    return render_template("suggestions.html", tags=chosen.notes.tags(), categories=chosen.facts.categories())


@pages.get("/conversation")
@with_vault
def conversation(vault: Vault) -> Response:
    """From a hand-over to its conversation's last note. Of a conversation that is not kept, there is no more to see."""
    key = request.args["key"]
    paths = vault.notes.of_conversation(key)
    return redirect(note_url(paths[-1]) if paths else url_for("pages.projects", _anchor=key))


@pages.get("/note")
@with_vault
def note(vault: Vault) -> str:
    """A note, by its `path` or a reference. `at` marks a heading or a block, and `first` and `last` mark lines."""
    target, first = request.args["path"], request.args.get("first", 0, int)
    marked, problem = range(first, request.args.get("last", first, int) + 1) if first else range(0), None
    path, anchor = Target.parse(target).name, request.args.get("at")
    try:
        if anchor or path != target:
            part = vault.get(f"{path}#{anchor}" if anchor else target)
            is_heading = anchor and not anchor.startswith("^")
            path, marked = part.path, range(part.start_line, (part.start_line if is_heading else part.end_line) + 1)
    except NotFound:
        problem = f"This note has no “{anchor}”." if anchor else "That entry has been edited or removed since."
    excerpt = vault.get(path, as_written=True)
    lines = excerpt.text.split("\n")
    header = read_header(lines)
    if excerpt.path.startswith(f"{TRANSCRIPTS}/"):
        messages, notes = (
            messages_in(vault.notes.entries(excerpt.path), marked),
            vault.notes.of_conversation(excerpt.path),
        )
        shown = {"path": excerpt.path, "day": date_of(excerpt.path), "about": header, "problem": problem}
        return render_template("chat.html", messages=messages, notes=notes, **shown)
    rendering = Rendering(vault, excerpt.path, Attachments(vault.root), vault.notes.link_finder())
    # A very long note is shown a part at a time, around the hit.
    start = max(request.args.get("start", marked.start - _SHOWN_LINES // 2, int), 1)
    fact, history = None, []
    with suppress(VaultError):
        fact = vault.facts.show(excerpt.path)
    with suppress(GitError):
        history = _history_rows(vault, vault.history.list(excerpt.path, limit=_HISTORY_ROWS))
    disputes = vault.sync.conflicts() if "vault:conflict" in excerpt.text else []
    earlier = max(start - _SHOWN_LINES, 1) if start > 1 else None
    later = start + _SHOWN_LINES if start + _SHOWN_LINES <= len(lines) else None
    return render_template(
        "note.html",
        path=excerpt.path,
        problem=problem,
        header=header,
        properties=[(each, _property(rendering, header, each, lines)) for each in header.fields],
        marked=marked,
        body=rendering.body(lines, range(start, start + _SHOWN_LINES), marked),
        links=vault.links.list(excerpt.path),
        fact=fact,
        history=history,
        parts={"Earlier lines": earlier, "Later lines": later},
        is_disputed=any(each.path == excerpt.path for each in disputes),
    )


def _property(rendering: Rendering, header: Header, field: HeaderField, lines: Sequence[str]) -> Markup:
    """Nested values are shown as they are written."""
    written = "\n".join(lines[field.start : field.stop])[field.value_column :].strip("\n")
    items = header.items(field.key)
    if isinstance(header.values.get(field.key), list) and written.count(":") > "".join(items).count(":"):
        return Markup("<pre>{}</pre>").format(written)
    return Markup(", ").join(rendering.inline(item) if "[" in item or "://" in item else item for item in items)


def _history_rows(vault: Vault, commits: list[Commit]) -> list[_HistoryRow]:
    undoable, entries = {each.id for each in vault.history.recent()}, vault.history.standing_entries(commits)
    return [_HistoryRow(each, entries.get(each.commit), each.commit[:7] in undoable) for each in commits]


@pages.get("/graph")
@with_vault
def graph(vault: Vault) -> str:
    depth = request.args.get("depth", 2, int)
    around = vault.links.graph(request.args["path"], depth)
    return render_template("graph.html", graph=around, drawing=drawing.lay_out(around), depth=depth)


@pages.get("/calendar")
@with_vault
def days(vault: Vault) -> str:
    history, today = switch().limited(vault).history, date.today()
    wanted = request.args.get("month") or next((each.day for each in history.days(date.min, today, 1)), today)
    month = days_of(wanted, today).first.replace(day=1)
    weeks, listed = calendar.Calendar().monthdatescalendar(month.year, month.month), defaultdict(list)
    for each in history.days(weeks[0][0], weeks[-1][-1]):
        listed[each.day, each.kind].append(each)
    return render_template(
        "calendar.html",
        month=month,
        weeks=weeks,
        listed=dict(listed),
        today=today,
        before=month - timedelta(1),
        after=month + timedelta(31),
    )


@pages.get("/entities")
@with_vault
def entities(vault: Vault) -> str:
    name, timelines = request.args.get("name", "").strip(), defaultdict(list)
    vault = switch().limited(vault)
    known = {each: count for each, count in vault.facts.entities().items() if fold(name) in fold(each)}
    for spelling in (each for each in known if fold(each) == fold(name)):
        for fact in vault.facts.lookup(spelling, include_superseded=True):
            timelines[(fact.key or "").casefold(), fact.scope, fact.project].append(fact)
    notes = {path: short_name(path) for path in vault.notes.paths(category="entity")}
    notes |= {contact.path: contact.title for contact in vault.contacts.list()}
    notes = {path: title for path, title in notes.items() if fold(name) in fold(title)}
    return render_template("entities.html", name=name, timelines=timelines, known=known, notes=notes)


@pages.get("/projects")
@with_vault
def projects(vault: Vault) -> str:
    hand_overs = {Project.of_mark(mark).key: (mark, found) for mark, found in vault.hand_overs().items()}
    counts = {Project.of_mark(each.mark).key: each for each in vault.projects.list(count_hand_overs=False)}
    known = {key: Known(Project.of_mark(mark), [], []) for key, (mark, _) in hand_overs.items()}
    known |= {each.project.key: each for each in switch().known}
    keys = [key for key in counts | known if key in known and switch().shows(known[key].project.mark)]
    rows = [(known[key], counts.get(key), *hand_overs.get(key, ("", []))) for key in keys]
    return render_template("projects.html", rows=rows, switches=vault.projects.switches())


@pages.get("/board")
@with_vault
def board(vault: Vault) -> str:
    kinds = {name: kind for name, kind in vault.kinds.items() if kind.states}
    register = switch().limited(vault).records(request.args.get("kind", "task"))
    columns: dict[str | None, list[object]] = {state: [] for state in register.kind.states}
    for record in register.list(include_closed=True):
        columns.setdefault(record.status, []).append(record)
    most = request.args.get("n", _COLUMN, int)
    disputed = {path for each in vault.sync.conflicts() for path in (each.path, *each.facts)}
    return render_template("board.html", kinds=kinds, kind=register.kind, columns=columns, most=most, disputed=disputed)


@pages.get("/review")
@with_vault
def review(vault: Vault) -> str:
    every_proposal, every_dispute = vault.proposals.list(diffs=True), vault.sync.conflicts()
    projects_of = vault.notes.project_finder()
    waiting = [each for each in every_proposal if any(map(switch().shows, projects_of(each.paths)))]
    disputes = [each for each in every_dispute if any(map(switch().shows, projects_of([each.path])))]
    start = max(min(request.args.get("start", 0, int), len(waiting) - 1), 0)
    commits = []
    with suppress(GitError):
        commits = vault.history.list(limit=_COMMITS_SEARCHED)
    return render_template(
        "review.html",
        proposals=waiting[start : start + _PAGE],
        waiting=len(waiting),
        start=start,
        elsewhere=len(every_proposal) + len(every_dispute) - len(waiting) - len(disputes),
        disputes=[(each, state_of_dispute(vault, each)) for each in disputes[:_PAGE]],
        disputed=len(disputes),
        days_waiting=vault.review.days_waiting(),
        reviews=_history_rows(vault, [each for each in commits if each.action == "review"][:_HISTORY_ROWS]),
    )


@pages.get("/health")
def health() -> str:
    """A vault with a broken config does not open, and doctor is the one to say why."""

    @with_vault
    def page(vault: Vault) -> str:
        status, maintenance, receipts = vault.status(), vault.maintenance.status(), vault.receipts()[:10]
        return render_template("health.html", status=status, maintenance=maintenance, receipts=receipts)

    try:
        return page()
    except ConfigError:
        return render_template("health.html")


@pages.get("/doctor")
def doctor() -> str:
    """Doctor reads every note, so the health page fetches this part afterwards, and no other page waits for it."""
    with _examining:
        return render_template("doctor.html", diagnosis=examine(live().root))
