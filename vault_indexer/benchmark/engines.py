"""Measurements of llama.cpp itself: its two builds side by side, and its speed on a busy machine."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from vault_indexer import places
from vault_indexer.benchmark.report import Report
from vault_indexer.benchmark.subject import Subject, medians
from vault_indexer.models.engine import package_folder
from vault_indexer.models.model import Model
from vault_indexer.settings import ModelSettings

_TEXTS_A_ROUND = 16


def embed(texts: list[str], threads: int = 0) -> None:
    """Loads the default model and embeds `texts`, with no index around it."""
    with closing(Model(ModelSettings(threads=threads))) as model:
        model.load()[0].embed_documents(texts)


def compare_engines(subject: Subject, rounds: int, report: Report) -> None:
    """The native engine is measured only where it is installed."""
    texts = [subject.corpus.sentence() for _ in range(_TEXTS_A_ROUND * rounds)]
    with _busy_cores(max((os.cpu_count() or 1) // 2, 1)):
        ours, alone = medians(3, partial(embed, texts), partial(embed, texts, threads=1))
    report.compare("embedding while other programs use half the cores", "on one thread", ours, alone, 1.25)
    if not package_folder("native"):
        return
    search = partial(subject.query, subject.command)
    prebuilt, native = medians(rounds, partial(_on, "prebuilt", search), partial(_on, "native", search))
    report.compare("`vault search`, no sidecar, prebuilt engine", "the native engine", prebuilt, native, 1.2)
    prebuilt, native = medians(1, *(partial(_on, name, subject.index_from_nothing) for name in ("prebuilt", "native")))
    report.compare("first index, prebuilt engine", "the native engine", prebuilt, native, 1.4)


def _on(engine: str, work: Callable[[], object]) -> None:
    config = Path(places.user_config_file())
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f'[model]\nengine = "{engine}"\n')
    try:
        work()
    finally:
        config.unlink()


@contextmanager
def _busy_cores(count: int) -> Iterator[None]:
    # Each loop ends by itself if the benchmark is killed.
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", loop])).kill)
        yield
