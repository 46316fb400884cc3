"""All that a reader can be shown."""

import json
from contextlib import suppress

from vault_indexer.errors import NotFound
from vault_indexer.plain import to_plain


def answers(vault, query):
    """What search, recall, the opening context and the lists give, which is only what holds."""
    hits = [hit for hit in vault.search(query, 200, "keyword").results if not hit.caveat]
    copies = [text_of(vault, name) for name in ("MEMORY.md", "ACTIVE-TASKS.md")]
    found = [hits, vault.recall(query).context, vault.context().context, vault.facts.list(), vault.tasks.list(), copies]
    return json.dumps(to_plain(found))


def everything(vault, query, paths):
    """The same, with what has ended, and with each of these notes."""
    past = (
        vault.search(query, 200, "keyword", include_superseded=True).results,
        vault.facts.list(include_superseded=True),
    )
    return answers(vault, query) + json.dumps(to_plain(past)) + "".join(text_of(vault, path) for path in paths)


def text_of(vault, path):
    with suppress(NotFound):
        return vault.get(path).text
    return ""
