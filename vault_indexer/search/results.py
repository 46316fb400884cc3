"""What a search gives back."""

import datetime
import time
from dataclasses import dataclass, field

from vault_indexer.view.periods import Period


@dataclass(frozen=True)
class Result:
    """One hit. `text` is those lines of the file, `matches` are offsets into the text, and `signals` add up to `score`.

    `ref` is what `update`, `forget` and `supersedes` take. `id` is set in a fact, and the hit `is_whole_fact` if that
    fact says nothing else. `caveat` is a key of `CAVEATS`, such as disputed or superseded. `context` is what a short
    hit needs to be understood: the lead-in of its list, or what its colon announces. `author` is set if somebody other
    than this device's user wrote the hit, and `speaker` is set in a conversation. For the first few hits, `following`
    has the list or the answer that comes next. `changed` is the day on which the note last changed, if the note has no
    date. `drift` says what git has since done to a file that the hit names, or to its branch.
    """

    path: str
    start_line: int
    end_line: int
    text: str
    context: str | None
    score: float
    source: str
    date: datetime.date | None
    id: str | None
    hash: str
    ref: str
    is_whole_fact: bool
    caveat: str | None
    headings: tuple[str, ...]
    table_header: str | None
    category: str | None
    tags: tuple[str, ...]
    links: tuple[str, ...]
    scope: str
    project: str | None
    author: str | None
    matches: list[tuple[int, int]]
    signals: dict[str, float] | None
    speaker: str | None = None
    following: str | None = None
    changed: datetime.date | None = None
    drift: str | None = None


@dataclass(frozen=True)
class Explanation:
    terms: list[str]
    period: Period | None
    candidates: int
    milliseconds: dict[str, float]


@dataclass(frozen=True)
class Found:
    """The results of a search.

    `mode` is the mode that really ran, and `degraded` says why the search did less than was asked for. The exact mode
    gives the `total` of entries that match.
    """

    results: list[Result]
    mode: str
    degraded: str | None
    pending_vectors: int
    explain: Explanation | None
    total: int | None = None


@dataclass
class Stopwatch:
    milliseconds: dict[str, float] = field(default_factory=dict)
    _last: float = field(default_factory=time.perf_counter)

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.milliseconds[stage] = round(self.milliseconds.get(stage, 0) + 1000 * (now - self._last), 2)
        self._last = now
