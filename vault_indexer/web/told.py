"""The page that shows what an agent is told: when a conversation opens, and with a prompt."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from flask import Blueprint, render_template, request

from vault_indexer.agents import claude_memory
from vault_indexer.agents.host_table import HOSTS, START
from vault_indexer.errors import SwitchedOff, UsageError
from vault_indexer.notes.text import tokens_in
from vault_indexer.recall.conversation import Limit
from vault_indexer.recall.preview import FRAME, Preview
from vault_indexer.recall.reader import Passage
from vault_indexer.vault import Vault
from vault_indexer.web.live import with_vault
from vault_indexer.web.switch import switch

told = Blueprint("told", __name__)

# OpenClaw's plugin decides by itself which parts its agent needs.
_HOSTS = {name: host for name, host in HOSTS.items() if START in host.events.values() and host.has_working_folder}


class _Block(NamedTuple):
    """A hook's text in `runs` of one part each, and the characters that each part takes of it."""

    runs: list[tuple[str, list[Passage]]]
    costs: dict[str, int]
    chars: int

    @classmethod
    def of(cls, passages: list[Passage]) -> "_Block":
        costs = Counter[str]()
        for each in passages:
            costs[each.part] += len(each.text) + 1
        runs = [(part, list(run)) for part, run in groupby(passages, lambda each: each.part)]
        return cls(runs, dict(sorted(costs.items(), key=lambda each: each[0] == FRAME)), max(costs.total() - 1, 0))


@told.get("/told")
@with_vault
def page(vault: Vault) -> str:
    """With `part`, only what recall gives, which changes as one types."""
    chosen, host, prompt = switch().chosen, request.args.get("host", "claude-code"), request.args.get("q", "").strip()
    folders = sorted(chosen.folders, key=chosen.off.__contains__) if chosen else []
    folder = next((each for each in folders if each == request.args.get("folder")), next(iter(folders), None))
    if host not in _HOSTS:
        raise UsageError(f"choose one of these hosts: {', '.join(_HOSTS)}")
    shown: dict[str, object] = {"hosts": _HOSTS, "host": host, "folders": folders, "folder": folder, "query": prompt}
    try:
        preview = _preview(vault.in_project(chosen.project if chosen else None), host, folder)
        shown["opening"] = _Block.of(preview.opening())
        if prompt:
            passages, receipt = preview.recalled(prompt)
            shown |= {"recalled": _Block.of(passages), "receipt": receipt}
    except SwitchedOff:
        shown["is_off"] = True
    return render_template("recalled.html" if "part" in request.args else "told.html", tokens_in=tokens_in, **shown)


def _preview(vault: Vault, host: str, folder: str | None) -> Preview:
    preview = Preview.of(vault.conversation(None, folder))
    preview.limit = Limit(HOSTS[host].limit, HOSTS[host].encoding)
    if host == "claude-code":
        preview.host_has = claude_memory.followed_notes(vault, folder)
    return preview
