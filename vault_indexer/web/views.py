"""The pages that only read."""

import calendar
import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from threading import Lock
from typing import Any, NamedTuple

from flask import Blueprint, g, render_template, request
from markupsafe import Markup

from vault_indexer.doctor.examine import examine
from vault_indexer.edits.drafts import Drafts
from vault_indexer.edits.notebook import Referenced
from vault_indexer.errors import ConfigError, GitError, NotFound, VaultError
from vault_indexer.history.log import Commit
from vault_indexer.index.terms import fold
from vault_indexer.notes.header import Header, HeaderField, read_header
from vault_indexer.notes.projects import Project
from vault_indexer.notes.references import Target
from vault_indexer.vault import Vault
from vault_indexer.view.filter import days_of
from vault_indexer.web import drawing
from vault_indexer.web.actions import state_of_dispute
from vault_indexer.web.formatting import short_name
from vault_indexer.web.live import in_chosen_project, live, with_vault
from vault_indexer.web.pictures import Pictures
from vault_indexer.web.rendering import Rendering

pages = Blueprint("pages", __name__)

_DAYS, _LISTS, _OTHERS = ("since", "until"), ("tag", "category", "path"), ("as_of", "source", "scope")
_HITS, _PAGE, _COLUMN, _HISTORY_ROWS = 20, 20, 30, 10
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
    return {"root": live().root, "outcome": outcome, "projects": g.get("projects", [])}


@pages.app_template_global()
def new_token() -> str:
    return secrets.token_urlsafe(9)


@pages.app_url_defaults
def _keep_the_project(endpoint: str, values: dict[str, Any]) -> None:
    if endpoint not in ("static", "pictures.picture"):
        values.setdefault("project", request.args.get("project") or None)


def _with_switch(vault: Vault) -> Vault:
    """Gives the page the project switch, and gives the vault in the chosen project."""
    g.projects = vault.projects.list()
    return in_chosen_project(vault)


@pages.get("/")
@with_vault
def search(vault: Vault) -> str:
    """The search page, or with `part`, only the results, which change as one types."""
    query, mode = request.args.get("q", "").strip(), request.args.get("mode", "hybrid")
    names = (*_DAYS, *_LISTS, *_OTHERS, "include_superseded")
    typed = {name: value for name in names if (value := request.args.get(name, "").strip())}
    filters: dict[str, Any] = {
        name: [each for each in value.split(",") if each.strip()] if name in _LISTS else value
        for name, value in typed.items()
    }
    shown: dict[str, object] = {"query": query, "mode": mode, "filters": typed}
    try:
        chosen = in_chosen_project(vault) if "part" in request.args else _with_switch(vault)
        if query:
            found = chosen.search(query, request.args.get("n", _HITS, int), mode, explain=True, **filters)
            successions = vault.history.successions([(hit.path, hit.start_line) for hit in found.results])
            shown |= {"found": found, "successions": successions}
        elif narrowing := {name: filters[name] for name in (*_DAYS, *_LISTS) if name in filters}:
            shown["passing"] = chosen.seen_by(filters.get("scope")).notes.paths(**narrowing)
        else:
            shown["drafts"] = Drafts(vault.root).all()
            shown["recent"] = _history_rows(vault, vault.history.list(limit=_HISTORY_ROWS))
    except VaultError as error:
        shown["problem"] = str(error)
    if "part" in request.args:
        return render_template("results.html", **shown)
    return render_template("search.html", tags=vault.notes.tags(), categories=vault.facts.categories(), **shown)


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
    rendering = Rendering(vault, excerpt.path, Pictures(vault.root), vault.notes.link_finder())
    header = read_header(lines)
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
    logs, today = defaultdict(list), date.today()
    for log in vault.notes.daily_logs():
        logs[log.date].append(log)
    latest = max((day for day in logs if day <= today), default=today)
    month = days_of(request.args.get("month") or latest, today).first.replace(day=1)
    return render_template(
        "calendar.html",
        month=month,
        weeks=calendar.Calendar().monthdatescalendar(month.year, month.month),
        logs=logs,
        today=today,
        before=month - timedelta(1),
        after=month + timedelta(31),
    )


@pages.get("/entities")
@with_vault
def entities(vault: Vault) -> str:
    name, timelines = request.args.get("name", "").strip(), defaultdict(list)
    vault = _with_switch(vault)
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
    rows = [(each, *hand_overs.get(Project.of_mark(each.mark).key, ("", []))) for each in vault.projects.list()]
    return render_template("projects.html", rows=rows)


@pages.get("/board")
@with_vault
def board(vault: Vault) -> str:
    kinds = {name: kind for name, kind in vault.kinds.items() if kind.states}
    register = _with_switch(vault).records(request.args.get("kind", "task"))
    columns: dict[str | None, list[object]] = {state: [] for state in register.kind.states}
    for record in register.list(include_closed=True):
        columns.setdefault(record.status, []).append(record)
    most = request.args.get("n", _COLUMN, int)
    return render_template("board.html", kinds=kinds, kind=register.kind, columns=columns, most=most)


@pages.get("/review")
@with_vault
def review(vault: Vault) -> str:
    waiting, disputes = vault.proposals.list(diffs=True), vault.sync.conflicts()
    start = max(min(request.args.get("start", 0, int), len(waiting) - 1), 0)
    commits = []
    with suppress(GitError):
        commits = vault.history.list(limit=_COMMITS_SEARCHED)
    return render_template(
        "review.html",
        proposals=waiting[start : start + _PAGE],
        waiting=len(waiting),
        start=start,
        disputes=[(each, state_of_dispute(vault, each)) for each in disputes[:_PAGE]],
        disputed=len(disputes),
        days_waiting=vault.review.days_waiting(),
        reviews=_history_rows(vault, [each for each in commits if each.action == "review"][:_HISTORY_ROWS]),
    )


@pages.get("/health")
def health() -> str:
    """A vault with a broken config does not open, and doctor is the one to say why."""

    def page(vault: Vault) -> str:
        status, maintenance, receipts = vault.status(), vault.maintenance.status(), vault.receipts()[:10]
        return render_template("health.html", status=status, maintenance=maintenance, receipts=receipts)

    try:
        return live().use(page)
    except ConfigError:
        return render_template("health.html")


@pages.get("/doctor")
def doctor() -> str:
    """Doctor reads every note, so the health page fetches this part afterwards, and no other page waits for it."""
    with _examining:
        return render_template("doctor.html", diagnosis=examine(live().root))
