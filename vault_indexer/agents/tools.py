"""Carries out a tool call: checks its arguments, calls the vault, and shapes the answer."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jsonschema

from vault_indexer.agents import record_tools, search_tools
from vault_indexer.agents.host_table import HOSTS
from vault_indexer.agents.policy import Policy, agent_name
from vault_indexer.agents.toolset import MAX_RESULTS, Answer, tools_for
from vault_indexer.errors import Refused, SwitchedOff, UsageError, VaultError
from vault_indexer.forget.forgotten import RECEIPT
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.references import Target
from vault_indexer.notes.text import digest, shortened
from vault_indexer.plain import to_plain
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.vault import Vault
from vault_indexer.view.facts import Fact

_LISTED = 20
_LISTED_CHARS = 300
_FACT_CHARS = 1000
_USUAL = {"state": "current", "scope": "global", "confidence": 1, "decay": "permanent", "tier": "warm"}


def call_tool_in(
    vault: Vault,
    folder: str,
    agent: str | None,
    policy: Policy,
    name: str,
    arguments: object,
    for_model: bool = False,
    remote_project: str | None = None,
) -> Answer:
    """For an agent that works in `folder`, or else on another machine in `remote_project`.

    A host such as a chat only happens to start us somewhere.
    """
    vault, host = vault.acting_as(agent_name(agent)), HOSTS.get((agent or "").partition(":")[0])
    if remote_project is not None:
        return call_tool(vault.working_remotely(remote_project), policy, name, arguments, for_model)
    try:
        vault = vault.working_in(None if host and not host.has_working_folder else folder)
    except SwitchedOff as error:
        return {"results": [], "disabled": True, "error": str(error)}
    return call_tool(vault, policy, name, arguments, for_model)


def call_tool(vault: Vault, policy: Policy, name: str, arguments: object, for_model: bool = False) -> Answer:
    """`vault` names the agent and its project. `for_model` adds plain lines, if the tool has any. Raises VaultError."""
    vault = vault.seen_by(policy.scope, shared=policy.shared)
    if policy.scope is None and not policy.shared:
        return _answer(vault, policy, name, arguments, for_model)
    try:
        return dict(_each_text(_answer(vault, policy, name, arguments, for_model), vault.notes.name_hider()))
    except VaultError as error:
        error.args = (vault.notes.name_hider()(str(error)),)
        raise


def has_failed(answer: Answer) -> bool:
    """OpenClaw's two tools tell of a failure in their answer."""
    # A note that is not there, such as today's log before its first line, is an answer and has no `error`.
    return bool(answer.get("disabled") or ("path" in answer and answer.get("error")))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _answer(vault: Vault, policy: Policy, name: str, arguments: object, for_model: bool) -> Answer:
    tools = tools_for(policy)
    if name not in tools:
        reason = "this memory is read-only" if name in tools_for(Policy()) else "there is no such tool"
        raise UsageError(f"{name[:60]}: {reason}; the tools are {', '.join(tools)}")
    # Some models fill every optional argument, with null or nothing.
    if isinstance(arguments, dict):
        typed = {key: _as_meant(value, tools[name].properties.get(key)) for key, value in arguments.items()}
        arguments = {key: value for key, value in typed.items() if value not in (None, "", [])}
    if error := jsonschema.exceptions.best_match(jsonschema.Draft7Validator(tools[name].schema).iter_errors(arguments)):
        problem = mask_secrets(": ".join([*map(str, error.path), error.message]))[:300]
        raise UsageError(f"{problem}; {name} takes {', '.join(tools[name].properties) or 'no arguments'}")
    assert isinstance(arguments, dict)
    options = {_as_option(key): value for key, value in arguments.items()}
    if name != "memory_store" and options.pop("everywhere", False):
        vault = vault.in_project("none" if name == "memory_write" else "all")
    if name != "memory_update" and "project" in options:
        vault = vault.in_project(options.pop("project"))
    if "scope" in options:
        options["scope"] = options["scope"].casefold()
    if name in ("memory_search", "memory_recall", "memory_export", "memory_import", "memory_review"):
        options["policy"] = policy
    if name in ("memory_search", "memory_get", "memory_review"):
        options["for_model"] = for_model
    return dict(to_plain(_HANDLERS[name](vault, **options)))


def _as_option(name: str) -> str:
    return "first" if name == "from" else re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _as_meant(value: Any, schema: Answer | None) -> Any:
    """Some clients send a list, a number or a flag as text, and to JSON Schema 3.0 is an integer too."""
    kind = schema["type"] if schema else "string"
    if isinstance(value, str) and value and kind != "string":
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value.lower() if kind == "boolean" else value)
            value = parsed if kind != "array" or isinstance(parsed, list) else value
        value = [value] if kind == "array" and isinstance(value, str) else value
    return int(value) if kind == "integer" and isinstance(value, float) and value.is_integer() else value


def _store(vault: Vault, **options: Any) -> object:
    if "supersedes" in options:
        _refuse_bare_lines(vault, options["supersedes"])
    return vault.facts.store(**options)


def _browse(vault: Vault, **options: Any) -> Answer:
    browsed = vault.browse(**options)
    items = [{key: value for key, value in vars(item).items() if value} for item in browsed.items]
    rest = {"more": browsed.more, "skip": browsed.skip} if browsed.more else {}
    return {"kind": browsed.kind, **({"dated": browsed.dated} if browsed.dated else {}), "items": items, **rest}


def _review(vault: Vault, **options: Any) -> Answer:
    from vault_indexer.agents.review_tool import review

    return review(vault, **options)


def _write(vault: Vault, path: str, **options: Any) -> object:
    record_tools.spare_credentials(vault, path)
    return vault.write(path, **options)


def _update(vault: Vault, id: str, project: str | None = None, **fields: Any) -> object:
    _refuse_bare_lines(vault, id)
    record_tools.spare_credentials(vault, id)
    if project and fields:
        raise UsageError("refile it in one call, and correct it in another")
    if project:
        return vault.projects.move(id, to=vault.projects.find(project))
    if not fields and Target.parse(id).first:
        raise UsageError("only a fact can be confirmed, and that id names a line; give its new text")
    return vault.facts.update(id, **fields) if fields else vault.facts.confirm(id)


def _forget(
    vault: Vault, id: str | None = None, ids: Sequence[str] = (), about: str | None = None, confirm: str | None = None
) -> object:
    """What takes more than the lines that the agent has seen is shown first, and is done only as it was shown."""
    if bool(targets := [*filter(None, [id]), *ids]) == bool(about):
        raise UsageError("give the id of a search hit, or several as ids, or else some words as about")
    for target in targets:
        _refuse_bare_lines(vault, target)
    preview = vault.forget(targets, about=about or None, dry_run=True)
    for each in preview.removed:
        record_tools.spare_credentials(vault, each.path)
        if each.kind == "note" and each.why == "asked" and not each.path.startswith(TRANSCRIPTS):
            raise Refused(
                f"only the user removes a whole note; give the ids of its entries{_listing(vault, each.path)}"
            )
    # A receipt is left out, since the prompt that confirms the preview adds one.
    records = [each for each in preview.records if each.kind != RECEIPT]
    shown = digest(repr([*((each.path, each.text) for each in preview.removed), *records]).encode())[:8]
    if (about or any(each.why == "owned" or each.kind == "note" for each in preview.removed)) and confirm != shown:
        going = [*((each.ref, each.text) for each in preview.removed), *((each.ref, each.text) for each in records)]
        return {
            "preview": "Nothing is forgotten yet. If all of this is meant, call again with the same and `confirm`.",
            "confirm": shown,
            "wouldRemove": [{"id": ref, "text": shortened(text, _FACT_CHARS)} for ref, text in going],
            "left": preview.left,
        }
    return vault.forget(targets, about=about or None)


def _refuse_bare_lines(vault: Vault, target: str) -> None:
    """Refuses a line number with no hash, since lines shift between a search and the next call."""
    if (wanted := Target.parse(target)).first and not wanted.hash:
        raise Refused(
            f"nothing was done, as a line number may be stale; if this is the text, use its id{_listing(vault, target)}"
        )


def _listing(vault: Vault, target: str) -> str:
    entries = vault.notes.entries(target)[:_LISTED]
    return ":" + "".join(f"\n{each.ref}  {shortened(each.text, _LISTED_CHARS)}" for each in entries)


def _recall(vault: Vault, policy: Policy, query: str, max_chars: int | None = None) -> Answer:
    recalled = vault.recall(query, max_chars, keep_prompt=not policy.read_only)
    return {"context": recalled.context, "silent": recalled.receipt.silent, "degraded": recalled.receipt.degraded}


def _lookup(vault: Vault, **options: Any) -> Answer:
    return _facts(vault.facts.lookup(**options), MAX_RESULTS)


def _list(vault: Vault, limit: int = _LISTED, **options: Any) -> Answer:
    limit = min(limit, MAX_RESULTS)
    return _facts(vault.facts.list(limit=limit + 1, **options), limit)


def _link(vault: Vault, source: str, target: str = "", type: str | None = None, remove: bool = False) -> object:
    if not target:
        return vault.links.list(source)
    return vault.links.remove(source, target, type) if remove else vault.links.add(source, target, type or "related_to")


def _export(vault: Vault, policy: Policy, file: str, **filters: Any) -> object:
    path = _exchanged(policy, file)
    if path.exists() or path.suffix not in (".jsonl", ".json"):
        raise Refused("give the name of a .jsonl or .json file that does not exist yet")
    return vault.export(path, **filters)


def _import(vault: Vault, policy: Policy, file: str, **options: Any) -> Answer:
    receipt = vars(vault.import_facts(_exchanged(policy, file), **options))
    return {
        key: value[:_LISTED] if key == "failures" else value
        for key, value in receipt.items()
        if key not in ("changed", "diff")
    }


def _exchanged(policy: Policy, name: str) -> Path:
    folder = Path(policy.exchange_folder or "").resolve()
    if "\0" in name or not (path := (folder / name).resolve()).is_relative_to(folder):
        raise Refused(f"that is outside the exchange folder; give a name in {folder}")
    return path


def _facts(facts: list[Fact], limit: int) -> Answer:
    """Lists facts without the fields that are empty or as usual."""
    brief = [
        {key: value for key, value in vars(fact).items() if value and value != _USUAL.get(key)}
        | {"text": shortened(fact.text, _FACT_CHARS)}
        for fact in facts[:limit]
    ]
    return {"results": brief, "more": len(facts) > limit}


_HANDLERS: dict[str, Callable[..., object]] = {
    "memory_search": search_tools.search,
    "memory_get": search_tools.get,
    "memory_browse": _browse,
    "memory_write": _write,
    "memory_review": _review,
    "memory_store": _store,
    "memory_log": lambda vault, **options: vault.log(**options),
    "memory_update": _update,
    "memory_forget": _forget,
    "memory_recall": _recall,
    "memory_lookup": _lookup,
    "memory_list": _list,
    "memory_stats": lambda vault: vault.facts.stats(),
    "memory_link": _link,
    "memory_provenance": lambda vault, id: vault.history.provenance(id),
    "memory_records": record_tools.read,
    "memory_record": record_tools.write,
    "memory_directory": record_tools.directory,
    "memory_export": _export,
    "memory_import": _import,
}
