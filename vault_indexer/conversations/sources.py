"""Where each host keeps its transcripts, and how to open them."""

import io
import json
import os
import re
import sqlite3
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from glob import iglob
from pathlib import Path
from typing import NamedTuple

import zstandard

from vault_indexer import places
from vault_indexer.conversations.events import Transcript, can_read, read_events
from vault_indexer.plain import is_json_object

_PATTERNS = {
    "claude-code": ["projects/*/*.jsonl"],
    "codex": [
        f"{folder}/rollout-*.jsonl{end}" for folder in ("sessions/*/*/*", "archived_sessions") for end in ("", ".zst")
    ],
    "openclaw": ["agents/*/sessions/*.jsonl"],
}
_SUBAGENT_KEY = re.compile(r"(?:^|:)(?:subagent|cron|hook)[:-]")
# Direct messages count as groups, since only our OpenClaw plugin knows whether the other side is the owner.
_GROUP_KEY = re.compile(r"(?:^|:)(?:group|channel|direct|dm)[:-]|@g\.us")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A longer line is an image or a tool's output. It is skipped and counted.
MAX_LINE_BYTES = 8_000_000
# A file is read in stretches of about this size, so that neither time nor memory grows with it.
STRETCH_BYTES = 16_000_000


class TranscriptSource(NamedTuple):
    """One conversation in a host's file. `stamp` changes as the conversation does, and `read` takes a position."""

    host: str
    id: str
    stamp: str
    modified: float
    read: Callable[[int], Transcript]


def can_find_the_past(host: str) -> bool:
    return host in _PATTERNS


def sources_of(host: str) -> Iterator[TranscriptSource]:
    """The conversations of a host on this device. Raises OSError or sqlite3.Error if a database cannot be read."""
    if not can_find_the_past(host):
        return
    home = Path(places.host_folder(host))
    # Each search looks at every file, and making a Path of each would take most of the time.
    files = (name for pattern in _PATTERNS[host] for name in iglob(pattern, root_dir=home, include_hidden=True))
    yield from filter(None, (source_in(host, f"{home}/{name}") for name in files))
    for database in home.glob("agents/*/agent/openclaw-agent.sqlite") if host == "openclaw" else ():
        query = "SELECT session_id, count(*), max(seq), max(created_at) FROM transcript_events GROUP BY 1"
        with closing(_open(database)) as db:
            for id, count, last, at in db.execute(query).fetchall():
                yield TranscriptSource(
                    host, id, f"{count} {last} {at}", at / 1000, partial(_read_session, database, id)
                )


def source_in(host: str, file: str) -> TranscriptSource | None:
    with suppress(OSError, ValueError):
        status, name = os.stat(file), file.rpartition("/")[2].partition(".jsonl")[0]
        if stat.S_ISREG(status.st_mode) and can_read(host):  # Opening a pipe would wait for ever.
            id = found[0] if host == "codex" and (found := _UUID.search(name)) else name
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            return TranscriptSource(host, id, stamp, status.st_mtime, partial(_read_file, host, file))
    return None


def _read_file(host: str, path: str, position: int) -> Transcript:
    file, transcript = Path(path), Transcript(position=position)
    read_events(host, _lines(file, transcript), transcript)
    if host == "openclaw":
        with suppress(OSError, ValueError, AttributeError):
            sessions = json.loads(file.with_name("sessions.json").read_bytes())
            for key in (key for key, each in sessions.items() if file.name.startswith(str(each.get("sessionId")))):
                _judge_by_key(transcript, key)
    return transcript


def _lines(file: Path, transcript: Transcript) -> Iterator[bytes]:
    """Moves the transcript's position past each whole line. A half-written last line waits for the next read."""
    is_packed = file.suffix == ".zst"
    if not is_packed and file.stat().st_size < transcript.position:  # The host has rewritten the file.
        transcript.position = 0
    with suppress(zstandard.ZstdError), zstandard.open(file, "rb") if is_packed else file.open("rb", 0) as raw:
        raw.seek(transcript.position)
        stream, stop, unfinished = io.BufferedReader(raw), transcript.position + STRETCH_BYTES, 0
        while transcript.position < stop and (line := stream.readline(MAX_LINE_BYTES)):
            if not line.endswith(b"\n") and not is_json_object(line):
                unfinished += len(line)
                continue
            yield b"too long" if unfinished else line
            transcript.position, unfinished = transcript.position + unfinished + len(line), 0
        transcript.has_ended = transcript.position < stop
        return
    yield b"damaged"


def _open(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)


def _read_session(database: Path, id: str, position: int) -> Transcript:
    transcript = Transcript(position=position)

    def events(rows: Iterable[sqlite3.Row]) -> Iterator[bytes | str]:
        for row in rows:
            transcript.position = row["seq"] + 1
            yield _event_text(row)

    with closing(_open(database)) as db:
        db.row_factory = sqlite3.Row
        query = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"
        read_events("openclaw", events(db.execute(query, (id, position))), transcript)
        with suppress(sqlite3.OperationalError):  # An earlier schema has no such table.
            for window in db.execute("SELECT * FROM session_windows WHERE session_id = ?", (id,)):
                transcript.is_group |= window["chat_type"] in ("group", "channel")
                _judge_by_key(transcript, window["session_key"] or "")
    return transcript


def _judge_by_key(transcript: Transcript, key: str) -> None:
    transcript.is_group |= bool(_GROUP_KEY.search(key))
    transcript.is_subagent |= bool(_SUBAGENT_KEY.search(key))


def _event_text(row: sqlite3.Row) -> bytes | str:
    try:
        text: bytes | str = row["event_json"] or zstandard.open(io.BytesIO(row["event_zstd"])).read(MAX_LINE_BYTES)
    except (zstandard.ZstdError, IndexError):
        return "damaged"
    return text
