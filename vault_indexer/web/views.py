"""The pages that only read."""

import calendar
from collections import defaultdict
from contextlib import suppress
from datetime import date, timedelta
from threading import Lock
from typing import Any

from flask import Blueprint, render_template, request

from vault_indexer.doctor.examine import examine
from vault_indexer.errors import GitError, VaultError
from vault_indexer.notes.header import read_header
from vault_indexer.vault import Vault
from vault_indexer.view.filter import days_of
from vault_indexer.web import drawing
from vault_indexer.web.formatting import note_url
from vault_indexer.web.live import live, with_vault
from vault_indexer.web.rendering import render_lines

pages = Blueprint("pages", __name__)

_FILTERS = ("since", "until", "as_of", "tag", "category", "path", "source", "scope", "include_superseded")
_HITS, _PAGE, _COLUMN = 20, 20, 30
_SHOWN_LINES = 2000
# Each examination loads a model.
_examining = Lock()


@pages.app_context_processor
def _on_every_page() -> dict[str, object]:
    return {"root": live().root, "take_notice": live().take_notice}


@pages.get("/")
@with_vault
def search(vault: Vault) -> str:
    """With `part`, only what changes as one types."""
    query, mode = request.args.get("q", "").strip(), request.args.get("mode", "hybrid")
    filters: dict[str, Any] = {name: value for name in _FILTERS if (value := request.args.get(name, "").strip())}
    found = problem = recent = None
    try:
        if query:
            found = vault.search(query, request.args.get("n", _HITS, int), mode, explain=True, **filters)
        else:
            recent = vault.history.list(limit=10)
    except VaultError as error:
        problem = str(error)
    page = "results.html" if "part" in request.args else "search.html"
    return render_template(page, query=query, mode=mode, filters=filters, found=found, problem=problem, recent=recent)


@pages.get("/note")
@with_vault
def note(vault: Vault) -> str:
    excerpt, first = vault.get(request.args["path"]), request.args.get("first", 0, int)
    marked = range(first, request.args.get("last", first, int) + 1) if first else range(0)
    lines, links = excerpt.text.split("\n"), vault.links.list(excerpt.path)
    header, targets = read_header(lines), {link.written: link.target for link in links.outgoing}
    # A very long note is shown a part at a time, around the hit.
    start = max(request.args.get("start", first - _SHOWN_LINES // 2, int) - 1, header.stop)
    body = render_lines(
        lines[start : start + _SHOWN_LINES],
        start + 1,
        marked,
        lambda written: note_url(path) if (path := targets.get(written)) else None,
    )
    fact, history = None, []
    with suppress(VaultError):
        fact = vault.facts.show(excerpt.path)
    with suppress(GitError):
        history = vault.history.list(excerpt.path, limit=10)
    disputes = vault.sync.conflicts() if "vault:conflict" in excerpt.text else []
    earlier = max(start + 1 - _SHOWN_LINES, 1) if start > header.stop else None
    later = start + 1 + _SHOWN_LINES if start + _SHOWN_LINES < len(lines) else None
    return render_template(
        "note.html",
        path=excerpt.path,
        header=header,
        marked=marked,
        body=body,
        links=links,
        fact=fact,
        history=history,
        parts={"Earlier lines": earlier, "Later lines": later},
        is_disputed=any(each.path == excerpt.path for each in disputes),
    )


@pages.get("/graph")
@with_vault
def graph(vault: Vault) -> str:
    depth = request.args.get("depth", 2, int)
    around = vault.links.graph(request.args["path"], depth)
    size = drawing.WIDTH, drawing.HEIGHT
    return render_template("graph.html", graph=around, points=drawing.lay_out(around), depth=depth, size=size)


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
    for fact in vault.facts.lookup(name, include_superseded=True) if name else ():
        timelines[(fact.key or "").casefold(), fact.scope].append(fact)
    known = {each: count for each, count in vault.facts.entities().items() if name.casefold() in each.casefold()}
    return render_template("entities.html", name=name, timelines=timelines, known=known)


@pages.get("/board")
@with_vault
def board(vault: Vault) -> str:
    kinds = {name: kind for name, kind in vault.kinds.items() if kind.states}
    register = vault.records(request.args.get("kind", "task"))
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
    shown = disputes[:_PAGE]
    # For two files, what keeping the second would do to the first.
    diffs = {
        each: vault.sync.resolve(f"{each.path}#{each.id}", "second", dry_run=True).diff
        for each in shown
        if each.kind == "file"
    }
    proposals = waiting[start : start + _PAGE]
    return render_template(
        "review.html",
        proposals=proposals,
        waiting=len(waiting),
        start=start,
        disputes=shown,
        disputed=len(disputes),
        diffs=diffs,
    )


@pages.get("/health")
@with_vault
def health(vault: Vault) -> str:
    return render_template(
        "health.html", status=vault.status(), maintenance=vault.maintenance.status(), receipts=vault.receipts()[:10]
    )


@pages.get("/doctor")
def doctor() -> str:
    """It reads every note, so the health page fetches it afterwards, and other pages do not wait for it."""
    with _examining:
        return render_template("doctor.html", diagnosis=examine(live().root))
