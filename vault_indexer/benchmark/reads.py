"""Measures indexing, searching and the sidecar."""

import itertools
import random
import statistics
import sys
import time
from contextlib import closing
from functools import partial

from vault_indexer.benchmark.corpus import NARROW_FILTERS
from vault_indexer.benchmark.engines import compare_engines, embed
from vault_indexer.benchmark.subject import Bench, Subject, medians, resident_megabytes, run, seconds
from vault_indexer.errors import VaultError
from vault_indexer.models.model import Model
from vault_indexer.progress import no_progress
from vault_indexer.settings import ModelSettings
from vault_indexer.system.processes import cpu_seconds

_IDLE_SECONDS_A_ROUND = 0.5
_THINKING_SECONDS = 0.05


class Reads(Bench):
    def first_keywords(self) -> None:
        peaks: dict[Subject, float] = {}

        def index(subject: Subject) -> None:
            subject.drop_index()
            peaks[subject] = subject.peak_megabytes("search", "--mode", "keyword", "kiln")

        large, small = medians(min(self.plan.rounds, 3), partial(index, self.large), partial(index, self.small))
        self.report.compare("first keyword index, large: time", "small", large, small, 12)
        self.report.compare(
            "first keyword index, large: peak memory", "small", peaks[self.large], peaks[self.small], 12, "MB"
        )

    def first_vectors(self) -> None:
        texts = list(self.small.pending_texts().values())
        ours = seconds(self.small.index_from_nothing)
        self.report.compare("first index with the real model", "the engine alone", ours, seconds(embed, texts), 1.25)
        self.report.note("texts embedded, small", len(texts), "texts")
        self.large.add_stand_in_vectors()

    def engines(self) -> None:
        compare_engines(self.small, self.plan.rounds, self.report)

    def cold(self) -> None:
        engine = f"from vault_indexer.models.engine import load_engine; load_engine({self.engine!r})"
        floor = [sys.executable, "-c", f"import click, tantivy, faiss; {engine}"]
        small, large, imports = medians(
            self.plan.rounds,
            lambda: self.small.query(self.small.command),
            lambda: self.large.query(self.large.command),
            lambda: run(floor),
        )
        against = "importing click, tantivy, faiss and llama.cpp"
        self.report.compare("`vault search`, hybrid, no sidecar, whole process", against, small, imports, 1.5)
        self.report.note("`vault search` with no sidecar, large", 1000 * large, "ms")

    def warm(self) -> None:
        small, large, rounds, report = self.small, self.large, self.plan.rounds, self.report
        with small.sidecar(), large.sidecar():
            ours, floor = medians(
                rounds, lambda: small.query(small.command), lambda: run([sys.executable, "-c", "import click"])
            )
            report.compare(
                "`vault search`, hybrid, sidecar running, whole process", "importing click", ours, floor, 1.5
            )
            answered: list[bool] = []
            ours, slow, floor = medians(
                rounds,
                lambda: answered.append(small.prompt_hook()),
                large.prompt_hook,
                lambda: run([sys.executable, "-c", "import click"]),
            )
            report.compare("the prompt hook, sidecar running, whole process", "importing click", ours, floor, 1.6)
            report.compare("the prompt hook, large", "small", slow, ours, 1.5)
            report.note("prompts among those that it recalled something for", 100 * statistics.mean(answered), "%")
            self._warm_queries()
            slow, fast = medians(2 * rounds, large.append_and_find, small.append_and_find)
            report.compare("append a line and find it by keyword, large", "small", slow, fast, 2)

    def _warm_queries(self) -> None:
        small, large, rounds, report = self.small, self.large, 5 * self.plan.rounds, self.report
        asked, embedded = itertools.tee(iter(small.corpus.question, None))
        with closing(Model(ModelSettings())) as model:
            embedder, _ = model.load(no_progress, patient=True)
            ours, engine = medians(
                rounds,
                lambda: small.query(small.ask, question=next(asked)),
                lambda: embedder.embed_query(next(embedded)),
            )
        report.compare("warm hybrid query, small", "the engine embedding that query", ours, engine, 4)

        def reworded() -> None:
            small.query(small.ask, *(f"--also={small.corpus.question()}" for _ in range(2)))

        three, one = medians(rounds, reworded, lambda: small.query(small.ask))
        report.compare("warm hybrid query in three wordings, small", "one wording", three, one, 2)
        narrow = (partial(large.query, large.ask, *options) for options in NARROW_FILTERS.values())
        fast, slow, *filtered = medians(rounds, lambda: small.query(small.ask), lambda: large.query(large.ask), *narrow)
        report.compare("warm hybrid query, large", "small", slow, fast, 3)
        for name, taken in zip(NARROW_FILTERS, filtered, strict=True):
            report.compare(f"warm hybrid query with a narrow {name}, large", "no filter", taken, slow, 1.3)

    def turns(self) -> None:
        """Each hook starts on an idle sidecar, so that the prompt does not pay for indexing the turn before it."""
        small, corpus, project = self.small, self.small.corpus, self.small.root.with_name("project")
        run(["git", "init", "-q", str(project)])
        small.command("config", "set", "transcripts.hosts", "opencode")

        def work() -> None:
            (project / "work.txt").write_text(corpus.sentence())

        with small.sidecar():
            _, prompt, _, stop = medians(
                self.plan.rounds,
                small.wait_for_vectors,
                lambda: small.hook_in(project, "UserPromptSubmit", prompt=corpus.question()),
                work,
                lambda: small.hook_in(project, "Stop", last_assistant_message=corpus.sentence()),
                pause=_THINKING_SECONDS,
            )
            if not small.ask("status")["transcripts"]["conversations"]:
                raise VaultError("the benchmark's conversation was not kept")
        self.report.compare("the Stop hook, which keeps the turn", "that turn's prompt hook", stop, prompt, 1)

    def backlog(self) -> None:
        small, count = self.small, 10 * self.plan.rounds
        pauses = random.Random(self.plan.seed)

        def p95() -> float:
            times = []
            for _ in range(count):
                time.sleep(pauses.uniform(0, 2 * _THINKING_SECONDS))  # So that queries land all through a batch.
                times.append(seconds(small.query, small.ask))
            return statistics.quantiles(times, n=20)[-1]

        with small.sidecar():
            small.wait_for_vectors()
            idle = p95()
            (small.root / "backlog.md").write_text("".join(f"- {small.corpus.sentence()}\n" for _ in range(40 * count)))
            before = small.ask("status")["pending_vectors"]
            busy = p95()
            left = small.ask("status")["pending_vectors"]
            (small.root / "backlog.md").unlink()
        self.report.compare("query p95 while a backlog is being embedded", "idle", busy, idle, 5)
        self.report.note(f"backlog embedded during those queries, of {before:,}", before - left, "entries")

    def endurance(self) -> None:
        large, report, edits = self.large, self.report, self.plan.edits
        notes = sorted((large.root / "memory").glob("*.md"))
        pick = random.Random(self.plan.seed).choice
        with large.sidecar() as pid:
            report.note("sidecar memory, large", resident_megabytes(pid), "MB")
            for done in range(1, edits + 1):
                note = pick(notes)
                lines = note.read_text(encoding="utf-8").splitlines(keepends=True)
                note.write_text("".join([*lines[:-1], f"- {large.corpus.sentence()}\n"]), encoding="utf-8")
                large.query(large.ask)
                if done in (edits // 10, edits // 2, edits):
                    report.note(f"after {done:,} edits, each followed by a search", resident_megabytes(pid), "MB")
            large.wait_for_vectors()
            time.sleep(1)
            before, idle = cpu_seconds(pid), _IDLE_SECONDS_A_ROUND * self.plan.rounds
            time.sleep(idle)
            report.note("sidecar CPU when idle", 100 * (cpu_seconds(pid) - before) / idle, "% of a core")
