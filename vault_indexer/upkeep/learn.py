"""`learn`: a run of tool calls that recurs in transcripts becomes a proposed procedure."""

import json
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from vault_indexer.conversations.events import CALLED, SAID, Message
from vault_indexer.conversations.sources import TranscriptSource, sources_of
from vault_indexer.index.languages import content_stems
from vault_indexer.notes.fields import NewValue
from vault_indexer.notes.references import reference_to
from vault_indexer.notes.statements import sentences_in
from vault_indexer.records.kinds import load_kinds
from vault_indexer.records.procedures import Procedures
from vault_indexer.records.writing import Editor, RecordValues, id_for
from vault_indexer.upkeep.state import UpkeepState
from vault_indexer.upkeep.suggestion import StepContext, Suggestion, brief, cited
from vault_indexer.upkeep.turns import Typed, typed_by_user
from vault_indexer.view.filter import Filter
from vault_indexer.write.change import Change

_LEAST_STEPS, _MOST_STEPS, _LEAST_CONVERSATIONS, _MOST_PROPOSED = 3, 8, 3, 10
_CALLS, _MOST_CALLS = "cursor learn", 200
# Looking around and editing are part of any work, so these calls are no steps of a procedure.
_EVERYDAY = frozenset(
    """read write edit multiedit glob grep ls cat cd pwd echo head tail sed awk find rg wc sleep which todowrite task
    agent toolsearch apply_patch update_plan view_image write_stdin process websearch webfetch web_search web_fetch
    bash shell exec exec_command shell_command""".split()  # noqa: SIM905
)
_LOOKING = ("git status", "git diff", "git log", "git show")

_Steps = tuple[str, ...]


class _Episode(NamedTuple):
    """The tool calls between one message of the user's and the next."""

    conversation: str
    request: Typed
    calls: _Steps


def learn(context: StepContext) -> Iterator[Suggestion]:
    if not (episodes := list(_episodes(context))):
        return
    procedures = Procedures(context.access, "procedure").list(include_closed=True)
    ids, written = {each.id for each in procedures}, [" ".join(each.items("steps")) for each in procedures]
    for steps, times in _recurring(episodes):
        is_written = any(all(step.split(" ", 1)[-1] in text for step in steps) for text in written)
        if (id := id_for("procedure", *steps)) not in ids and not is_written:
            yield _suggestion(context, id, steps, times)


def _episodes(context: StepContext) -> Iterator[_Episode]:
    """The episodes in the hosts' transcripts, since our notes have no calls. Each version of a file is read once."""
    settings, requests, state = context.settings.transcripts, {}, UpkeepState(context.access.library.root)
    if not settings.hosts:
        return
    said, known = Filter(sources=("transcripts",), kinds=("item", "paragraph")), state.read(_CALLS)
    for each in reversed(typed_by_user(context.view.entries(said).all())):
        requests[each.entry.path.split("/")[-2], each.at] = each
    earliest = time.time() - 86_400 * settings.keep_days if settings.keep_days else 0
    for host in settings.hosts:
        # The reading of transcripts into notes has reported the error already.
        with suppress(OSError, sqlite3.Error, TypeError):
            for source in (source for source in sources_of(host) if source.modified >= earliest):
                name = f"{host} {source.id}"
                stamp, found = json.loads(known.get(name, "[null, []]"))
                if stamp != source.stamp:
                    found = _calls_by_request(_messages_of(source))
                    state.add(_CALLS, {name: json.dumps([source.stamp, found])})
                yield from (
                    _Episode(name, requests[host, at], tuple(calls)) for at, calls in found if (host, at) in requests
                )


def _messages_of(source: TranscriptSource) -> Iterator[Message]:
    yield from (stretch := source.read(0)).messages
    while not stretch.has_ended:
        yield from (stretch := source.read(stretch.position)).messages


def _calls_by_request(messages: Iterator[Message]) -> list[tuple[str, list[str]]]:
    requests: list[tuple[str, list[str]]] = []
    for turn in messages:
        if turn.role == SAID:
            requests.append((turn.at.isoformat()[:16] if turn.at else "", []))
        elif turn.role == CALLED and requests and _is_a_step(turn.text):
            requests[-1][1].append(turn.text)
    once = ((at, [call for call, _ in groupby(calls)][:_MOST_CALLS]) for at, calls in requests)
    return [(at, calls) for at, calls in once if len(calls) >= _LEAST_STEPS]


def _is_a_step(call: str) -> bool:
    tool, _, command = call.partition(" ")
    is_everyday = (command.partition(" ")[0] or tool).lower() in _EVERYDAY or command in _LOOKING
    return not is_everyday and "memory_" not in tool


def _recurring(episodes: list[_Episode]) -> Iterator[tuple[_Steps, list[_Episode]]]:
    """The runs of calls that recur, the best first. A run that mostly repeats a chosen run is left out."""
    runs: dict[_Steps, dict[str, _Episode]] = defaultdict(dict)
    for episode in episodes:
        for length in range(_LEAST_STEPS, _MOST_STEPS + 1):
            for start in range(len(episode.calls) - length + 1):
                if len(set(run := episode.calls[start : start + length])) == length:
                    runs[run].setdefault(episode.conversation, episode)
    common = [run for run, times in runs.items() if len(times) >= _LEAST_CONVERSATIONS]
    chosen: list[set[str]] = []
    for run in sorted(common, key=lambda run: (-len(run) * len(runs[run]), run)):
        if len(chosen) < _MOST_PROPOSED and all(2 * len(earlier.intersection(run)) <= len(run) for earlier in chosen):
            chosen.append(set(run))
            yield run, sorted(runs[run].values(), key=lambda each: each.request.at)


def _suggestion(context: StepContext, id: str, steps: _Steps, times: list[_Episode]) -> Suggestion:
    """Proposes a procedure, whose title is the request that has the most words in common with the other requests."""
    asked = [brief(next(iter(sentences_in(each.request.text)), ""), 100) for each in times]
    stems = [content_stems(text, context.settings.notes.language) for text in asked]
    counts = Counter(stem for own in stems for stem in own)
    typical = max(range(len(asked)), key=lambda n: sum(counts[stem] - 1 for stem in stems[n]) / (len(stems[n]) + 2))
    sources = [each.request.entry for each in times[-5:]]
    lines = [f"Run `{call.partition(' ')[2]}`" if " " in call else f"Call `{call.replace('`', '')}`" for call in steps]
    extra: dict[str, NewValue | None] = {
        "created": datetime.fromisoformat(times[0].request.at).astimezone(),
        "origin": "learn",
        "derived_from": [reference_to(entry.path, entry) for entry in sources],
    }

    def edit(change: Change) -> None:
        kinds = load_kinds(context.access.library.config)
        new = RecordValues(asked[typical] or ", ".join(steps), fields={"steps": lines}, extra=extra)
        Editor(context.access, kinds, change).add(kinds.by_name["procedure"], new, id=id)

    summary = f"Add a procedure, seen in {len(times)} conversations: {asked[typical]}"
    return Suggestion(id, summary, edit, round(min(0.3 + 0.05 * len(times), 0.8), 2), [*map(cited, sources)], [id])
