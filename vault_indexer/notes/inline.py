"""What stands inside a line: tags, links, bookkeeping comments, and the words that are left."""

import re
from urllib.parse import unquote

from vault_indexer.notes.hiding import TAG, hides

LIST_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
# Pasting, or Option-Space on a Mac, leaves a no-break space after a dash or `#`. A list or heading was meant.
GAP = r"[ \t\xa0]"
# Ends the time comment of a line that the user asked to have remembered. `as_markdown` escapes these characters, so
# that a caller's text cannot pose as such a line.
OWN_WORDS = "| by: user -->"
# Every repeat is bounded or stops at its own opener, so that no line costs more than its length.
_CODE_SPAN = re.compile(r"`[^`\n]*`")
_TAG = re.compile(
    r"(?<![^\s(,])#((?:[\w/-]|[\u0300-\u036f\u0900-\u0dff\u200d\u2600-\u27bf\u2b50\ufe0f\U0001f300-\U0001faff])+)"
)
_LOGSEQ_TAG = re.compile(r"#\[\[([^\[\]\n]{1,100})\]\]")
_LOGSEQ_PROPERTY = re.compile(r"(?m)^[ \t]*+(?:- )?([\w-]{1,40}):: ([^\n]*)")
# In `%%A in (*.txt) do %%A`, the signs open no comment.
OBSIDIAN_COMMENT = re.compile(r"(?<!\S)%%(?:[^%\n]|%(?!%))*+%%(?!\w)")
# Lines inside an item that belong to the user's editor: Logseq's properties and clock, and Obsidian's comments.
_EDITORS_LINES = re.compile(
    r"\n[ \t]*+(?:id:: [0-9a-f-]{36}|(?:collapsed|heading|logseq\.[\w.-]+):: \w+"
    r"|:LOGBOOK:(?:\n[ \t]*+(?:CLOCK:|\* State)[^\n]*+)*+\n[ \t]*+:END:|(?<=[ \t])%%[ \t]*+\n[^%]*+%%)(?![^\n])"
)
WIKILINK = re.compile(r"\[\[(?P<target>[^\[\]|#\n]*?)(?P<anchor>#[^\[\]|\n]*?)?(?:\\?\|(?P<label>[^\[\]\n]*))?\]\]")
MARKDOWN_LINK = re.compile(
    r"\[(?P<label>[^\[\]\n]*)\]\((?P<target><[^<>\n]*>|(?:[^()\s]|\([^()\s]*\)){1,2000})(?: +\"[^\"\n]{0,200}\")?\)"
)
_URL = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"<!-- *(?:(?:at|scope|project|importance|observed) *:|openclaw[-:]|vault[-:])[^<>]*-->", re.IGNORECASE
)
_WORD = r"(?:(?!-->)[^\s<>|]){1,200}+"
_FIELD = rf"(?:at|by|scope|project|importance|observed|status) *+: *+{_WORD}"
_NAMED_MARK = r"(?:vault|openclaw)[-:][\w:-]{1,40}(?: [0-9a-f.-]{1,200}){0,9}(?: in frontmatter)?"
# A bookkeeping comment that is too strictly formed to hide a sentence, and so may stay in text that an agent is given.
PLAIN_MARK = re.compile(rf"<!-- *+(?:{_FIELD}(?: *+\| *+{_FIELD}){{0,4}}+|{_NAMED_MARK}) *+-->", re.IGNORECASE)
_CODE = re.compile(r"(?s)(```.*?```|~~~.*?~~~|``[^`\n](?:[^`\n]|`(?!`))*+``|`[^`\n]*`)")
_STAMP = re.compile(r"<!-- *+(?:[^<>|]*+\| *+)?at *+: *+([^\s<>|]+)", re.IGNORECASE)
_SUPERSEDED = re.compile(r"<!-- *+observed *+:[^<>|]*+\| *+status *+: *+superseded *+-->", re.IGNORECASE)
# The start of anything that was meant as a scope comment, however it was typed. "score" and "slope" are other words.
SCOPE_ATTEMPT = re.compile(
    r"(?:<[ !]{0,3}[-–—]{1,3}|<!|%%)\s{0,8}(?:at *+:[^<>|]{0,60}?)?"
    r"(?:scope[sd]?|scop|scoope|scoppe|sccope|scpoe|socpe|scoep|scoe|sope|skope)"
    r"(?: {0,8}[:=;：]| {1,8}[\w:@./]{1,128}(?:-\w{1,64}){0,8} {0,8}(?:[-–—]{1,3}>|%%))",
    re.IGNORECASE,
)
_LINE_MARKUP = re.compile(
    rf"^[ \t>]*(?:#{{1,6}} |{LIST_MARKER}(?:[ \t]+|$)(?:\[[ xX]\] )?|```+|~~~+|[-=]+[ \t]*$)?", re.MULTILINE
)
_BULLET = re.compile(r"\A\s*[-*+]\s+")
_TICKED = re.compile(rf"^[ \t>]*{LIST_MARKER}[ \t]+(\[[xX]\]) ", re.MULTILINE)
_MARKERS = re.compile(rf"^[ \t>]*(?:#{{1,6}}|{LIST_MARKER}){GAP}+(?:\[[ xX]\]\xa0)?", re.MULTILINE)
# `git branch -D` is not `git branch -d`.
_FLAG = re.compile(r"-(?<=[ `]-)[A-Za-z]{1,8}\b")
_LEADING_CLOCK = re.compile(r"\A\d\d?:\d\d ")


def with_plain_markers(text: str) -> str:
    """`text` with a plain space for each no-break space that follows a list or heading marker."""
    return _MARKERS.sub(lambda match: match[0].replace("\xa0", " "), text) if "\xa0" in text else text


def blank_code(text: str) -> str:
    """`text` with code spans turned into spaces, so that offsets hold."""
    return _CODE_SPAN.sub(lambda match: " " * len(match[0]), text) if "`" in text else text


def tags_in(text: str) -> list[str]:
    if "#" not in text and "tags::" not in text:
        return []
    prose = MARKDOWN_LINK.sub(" ", blank_code(without_comments(text)))
    listed = re.split(r",|\]\] *\[\[", logseq_properties(prose).get("tags", ""))
    tags = [*_TAG.findall(prose), *_LOGSEQ_TAG.findall(prose), *(tag.strip(" #[]") for tag in listed)]
    return [tag_name(tag).strip("/") for tag in tags if tag and not tag.isdigit()]


def tag_name(written: str) -> str:
    """One word, with a hyphen for each space, and without the mark that asks for an emoji's coloured form."""
    return "-".join(written.lstrip("#").casefold().replace("\ufe0f", "").split())


def logseq_properties(text: str) -> dict[str, str]:
    return {key.lower(): value for key, value in _LOGSEQ_PROPERTY.findall(text)} if ":: " in text else {}


def without_tags(text: str) -> str:
    """`text` without the tags at its end."""
    words = text.rstrip().split(" ")
    while len(words) > 1 and _TAG.fullmatch(words[-1]):
        words.pop()
    return " ".join(words)


def is_only_tags(text: str) -> bool:
    return not _TAG.sub("", text).strip(" \t\n,")


def links_in(text: str) -> list[str]:
    """The notes that `text` links to, as written and without anchors."""
    if "[" not in text:
        return []
    prose = blank_code(text)
    targets = [match["target"].strip() for match in WIKILINK.finditer(prose)]
    targets += [local_target(match["target"]) for match in MARKDOWN_LINK.finditer(prose)]
    return [target for target in targets if target]


def without_link_targets(text: str) -> str:
    """`text` without what moving a note may rewrite. Labels, anchors and URLs stay."""
    prose = blank_code(text)
    spans = [match.span("target") for match in WIKILINK.finditer(prose)]
    for match in MARKDOWN_LINK.finditer(prose):
        if local_target(match["target"]):
            spans.append((match.start("target"), match.start("target") + len(match["target"].partition("#")[0])))
    return _without_spans(text, sorted(spans))


def local_target(destination: str) -> str:
    """The path that a markdown link points to, or nothing if it is a URL."""
    destination = destination.strip("<>")
    return "" if _URL.match(destination) else unquote(destination.partition("#")[0])


def stamp_in(text: str) -> str | None:
    """The time in a log line's `<!-- at: ... -->`."""
    match = _STAMP.search(text) if "<!--" in text else None
    return match[1].removesuffix("--") if match else None


def marks_superseded(text: str) -> bool:
    """True for the comment that OpenClaw puts above an entry of `USER.md` once the entry no longer holds."""
    return bool(_SUPERSEDED.search(text))


def as_plain_text(text: str) -> str:
    """As `as_markdown`, and also escapes the comments and HTML tags that would hide some of the words."""
    if "<" not in (text := as_markdown(text)):
        return text
    parts = _CODE.split(text)
    parts[::2] = (re.sub(r"(?<!\\)<", _as_text, part) for part in parts[::2])
    return "".join(parts)


def _as_text(sign: re.Match[str]) -> str:
    text, at = sign.string, sign.start()
    if text.startswith("<!--", at) and not PLAIN_MARK.match(text, at):
        return "<\\"
    return "\\<" if (tag := TAG.match(text, at)) and hides(tag) else "<"


def as_markdown(text: str) -> str:
    """Escapes whatever would be read as one of our comments, or would swallow a comment that follows the text."""
    text = re.sub(
        r"<!--(?![^<>\n]*-->)|<!--(?=[^<>]*(?:scope|\bat|\bproject) *+:)", r"<\\!--", text, flags=re.IGNORECASE
    )
    text = text.replace(OWN_WORDS, OWN_WORDS.replace(":", "\\:"))
    text = SCOPE_ATTEMPT.sub(lambda attempt: f"{attempt[0][0]}\\{attempt[0][1:]}", text)
    if "%%" not in text:
        return text
    parts = _CODE.split(text)
    parts[::2] = (re.sub(r"(?<!\S)%%", r"%\\%", part) for part in parts[::2])
    return "".join(parts)


def without_bookkeeping(text: str) -> str:
    text = without_comments(text)
    text = _EDITORS_LINES.sub("", text) if "\n" in text and "```" not in text else text
    return _BOOKKEEPING.sub("", text) if "<!--" in text else text


def without_bullet(text: str) -> str:
    """`text` without its bullet. A numbered step keeps its number, since the order means something."""
    return _BULLET.sub("", text)


def without_comments(text: str) -> str:
    """`text` without Obsidian's `%% comments %%`."""
    return _without_spans(text, spans) if (spans := _comment_spans(text)) else text


def _without_spans(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))


def editors_lines(text: str) -> list[str]:
    """Each property, clock or comment that stands on lines of its own, with its indent."""
    return [] if "```" in text else [found[1:] for found in _EDITORS_LINES.findall(text)]


def bookkeeping_spans(text: str) -> list[tuple[int, int]]:
    ours = [match.span() for match in _BOOKKEEPING.finditer(text)]
    theirs = (span for span in _comment_spans(text) if not SCOPE_ATTEMPT.match(text, span[0]))
    return sorted([*ours, *(span for span in theirs if not _BOOKKEEPING.search(text, *span))])


def _comment_spans(text: str) -> list[tuple[int, int]]:
    return (
        [match.span() for match in OBSIDIAN_COMMENT.finditer(blank_code(text))]
        if "%%" in text and "```" not in text
        else []
    )


def words_of(text: str) -> str:
    """What keyword search sees: no markers that open a line, no bookkeeping comments."""
    return _LINE_MARKUP.sub("", with_plain_markers(without_bookkeeping(text))).strip()


def title_in(line: str) -> str:
    """A record's title, from its first line as a heading, an item or plain text."""
    line = re.sub(r" \^[\w-]+$", "", without_bookkeeping(line).strip())
    if heading := re.match(rf"#{{1,6}}{GAP}+(.*)", line):
        return heading[1]
    return re.sub(r"^(\d*)\\(?=\W|_)", r"\1", re.sub(rf"^{LIST_MARKER}{GAP}+(?:\[[ xX]\]{GAP})?", "", line))


def hidden_particulars(text: str) -> list[str]:
    """The details that tell two facts apart although `meaning_of` or folding case drops them.

    These are a leading time of day, the capitals in command-line flags, link targets and ticked boxes.
    """
    found = _LEADING_CLOCK.findall(text.lstrip())
    found += [letter for flag in _FLAG.findall(text) for letter in flag if letter.isupper()]
    if "[" not in text:
        return found
    targets = [match["target"] for match in WIKILINK.finditer(text) if match["label"]]
    targets += [match["target"] for match in MARKDOWN_LINK.finditer(text)]
    return [*found, *targets, *_TICKED.findall(with_plain_markers(text))]


def ends_in_a_question(text: str) -> bool:
    return ("?" in text or "？" in text) and meaning_of(text).endswith(("?", "？"))


def meaning_of(text: str, table_header: str = "") -> str:
    """The text that the embedding model reads. Nothing in it depends on its place, so moved text keeps its vector."""
    text = _LEADING_CLOCK.sub("", words_of(text))
    if "[" in text:
        text = WIKILINK.sub(lambda match: match["label"] or match["target"], text)
        text = MARKDOWN_LINK.sub(r"\g<label>", text)
    if table_header:
        names, cells = (row.strip(" \t>").strip("|").split("|") for row in (table_header, text))
        names += [""] * len(cells)
        text = "; ".join(f"{name.strip()}: {cell.strip()}" for name, cell in zip(names, cells, strict=False))
    return " ".join(text.replace("**", "").replace("`", "").split())
