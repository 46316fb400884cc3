"""Which note a link means, by Obsidian's rules, and how to write one that means a given note."""

import os
import posixpath
import re
from collections.abc import Callable, Container, Sequence
from urllib.parse import quote, unquote

from vault_indexer.notes.inline import MARKDOWN_LINK, WIKILINK, blank_code, local_target
from vault_indexer.notes.text import same_name

# Gives the paths of the notes that have a name.
Named = Callable[[str], Sequence[str]]
_BARE_TARGET = re.compile(
    r"""^ {0,3}\[(?!\^)[^\[\]]++\]:[ \t]*+(<[^<>]*+>|\S++)(?=\s*+$|\s++["'(])|\s(?:src|href)=["']([^"'\s]++)["']"""
)


def name_of(path: str) -> str:
    """A note's file name as links compare it."""
    return same_name(path.rpartition("/")[2]).removesuffix(".md")


def target_in_field(item: str) -> str:
    """The id or note that one item of a frontmatter list points to."""
    if wikilink := WIKILINK.fullmatch(item):
        return wikilink["target"].strip()
    return re.sub(r"#L\d[\dL-]*(?:@\w+)?$", "", item)


def resolve(target: str, source: str, named: Named) -> str | None:
    """A path from the root wins, then a note in or below the linking note's folder, then the shortest path.

    A target with its `.md`, as markdown links have, is first tried relative to the linking note.
    """
    candidates = {same_name(path): path for path in sorted(named(name_of(target)), key=lambda path: path == target)}
    wanted = same_name(target).removesuffix(".md") + ".md"
    folder = same_name(posixpath.dirname(source))
    relative = posixpath.normpath(posixpath.join(folder, wanted))
    if target.startswith(("./", "../")):
        return candidates.get(relative)
    if target.lower().endswith(".md") and relative in candidates:
        return candidates[relative]
    if wanted.lstrip("/") in candidates or target.startswith("/"):
        return candidates.get(wanted.lstrip("/"))
    endings = [path for path in candidates if path.endswith("/" + wanted)]
    best = min(endings, key=lambda path: (not path.startswith(folder + "/"), len(path), path), default=None)
    return candidates[best] if best else None


def rewrite_links(
    line: str,
    source: str,
    repoint: Callable[[str, str], str | None],
    named: Named,
    repoint_file: Callable[[str], str | None],
) -> str:
    """`line` with each link for which `repoint` gives a path made to mean it. Labels and anchors stay.

    `repoint` takes a link's target and its anchor, of which one may be empty. `repoint_file` takes the target of a
    markdown link to a file that is not a note.
    """
    prose = blank_code(line)
    changes = []
    for match in WIKILINK.finditer(prose):
        written, anchor = match["target"].strip(), (match["anchor"] or "")[1:]
        if (written or anchor) and (path := repoint(written, anchor)):
            short = posixpath.basename(path)[:-3]
            is_enough = "/" not in written and resolve(short, source, named) == path
            changes.append(
                (
                    *match.span("target"),
                    (short if is_enough else path[:-3]) + (".md" if written.endswith(".md") else ""),
                )
            )
    for match in MARKDOWN_LINK.finditer(prose):
        written, (place, mark, anchor) = local_target(match["target"]), match["target"].strip("<>").partition("#")
        is_local = written or (anchor and not place)
        if is_local and (path := repoint(written, unquote(anchor)) or (written and repoint_file(written))):
            new = "/" + path if written.startswith("/") else posixpath.relpath(path, posixpath.dirname(source) or ".")
            spelled = re.sub(r"[^\w/.~-]", lambda character: quote(character[0]), new)
            is_bracketed = match["target"].startswith("<")
            changes.append(
                (*match.span("target"), f"<{new}{mark}{anchor}>" if is_bracketed else spelled + mark + anchor)
            )
    return _with_replaced(line, changes)


def rewrite_bare_targets(line: str, rewrite: Callable[[str], str]) -> str:
    """`line` with the target of a link definition, and those in HTML, changed as `rewrite` changes a markdown link."""
    changes = []
    for match in _BARE_TARGET.finditer(blank_code(line)):
        link = rewrite(f"[]({match[match.lastindex or 0]})")
        changes.append((*match.span(match.lastindex or 0), link.removeprefix("[](").removesuffix(")")))
    return _with_replaced(line, changes)


def rewrite_anchors(line: str, new_anchor: Callable[[str, str], str | None]) -> str:
    """`line` with each link led to the heading that `new_anchor` gives for that link's target and anchor."""
    prose, changes = blank_code(line), []
    for match in WIKILINK.finditer(prose):
        if match["anchor"] and (heading := new_anchor(match["target"].strip(), match["anchor"][1:])):
            changes.append((*match.span("anchor"), "#" + " ".join(re.sub(r"[\[\]|^]", " ", heading).split())))
    for match in MARKDOWN_LINK.finditer(prose):
        path, _, anchor = match["target"].strip("<>").partition("#")
        is_local = not path or local_target(path)
        if is_local and anchor and (heading := new_anchor(local_target(path), unquote(anchor))):
            # GitHub writes a heading in lower case with hyphens, and Obsidian writes it as it is.
            is_slug = re.fullmatch(r"[\w-]+", anchor) and anchor.islower()
            spelled = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") if is_slug else quote(heading, "#")
            start = match.start("target") + match["target"].index("#") + 1
            changes.append((start, start + len(anchor), spelled))
    return _with_replaced(line, changes)


def _with_replaced(line: str, changes: list[tuple[int, int, str]]) -> str:
    for start, stop, text in sorted(changes, reverse=True):
        line = line[:start] + text + line[stop:]
    return line


def links_from_root(line: str, source: str, root: str, arriving: Container[str] = ()) -> str:
    """`line` of the note `source` with its relative markdown links made to work from any folder.

    `arriving` are files that are not on the disk yet.
    """
    if "](" not in line:
        return line
    for match in reversed(list(MARKDOWN_LINK.finditer(blank_code(line)))):
        written, target = local_target(match["target"]), match["target"].strip("<>")
        folder = posixpath.dirname(source)
        path = posixpath.normpath(posixpath.join(folder, written))
        # A bare name that is not beside the note is one of Obsidian's, which it finds anywhere.
        is_relative = written.startswith(("./", "../")) or path in arriving or os.path.isfile(os.path.join(root, path))
        if written and is_relative and not path.startswith(("/", "../")):
            is_bracketed = match["target"].startswith("<")
            new = posixpath.normpath(posixpath.join("/", folder if is_bracketed else quote(folder), target))
            line = line[: match.start("target")] + (f"<{new}>" if is_bracketed else new) + line[match.end("target") :]
    return line
