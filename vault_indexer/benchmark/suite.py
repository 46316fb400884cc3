"""Writes vaults in a home of their own, and runs the measurements on them in order."""

import compileall
import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from vault_indexer import places
from vault_indexer.benchmark.reads import Reads
from vault_indexer.benchmark.report import Report
from vault_indexer.benchmark.subject import Plan, Subject
from vault_indexer.benchmark.writes import Writes
from vault_indexer.benchmark.year import Year
from vault_indexer.models.model import Model
from vault_indexer.progress import Progress
from vault_indexer.settings import ModelSettings

LARGE_FACTOR = 10
# Notes saved in the last two seconds are read again by each search.
_SETTLE_SECONDS = 2.2
_GIT_CONFIG = "[user]\nname = benchmark\nemail = benchmark@localhost\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"


def run_benchmark(plan: Plan, progress: Progress) -> Report:
    # As an installer does. Without it, a checkout run with PYTHONDONTWRITEBYTECODE measures the compiler.
    compileall.compile_dir(Path(places.__file__).parent, quiet=2)
    with closing(Model(ModelSettings())) as model:
        model.load(progress, patient=True)
        engine = model.engine()[0] or ""
    sizes = f"Small is {plan.files:,} files and large is {LARGE_FACTOR * plan.files:,}, seed {plan.seed}. Large has"
    if plan.year_notes:
        sizes = (
            f"A year is {plan.year_notes:,} notes of 100 entries and a week a hundredth, seed {plan.seed}. Both have"
        )
    report = Report(
        f"{sizes} random stand-in vectors of the real width; queries and new lines use the real model. "
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"the {engine} engine."
    )
    with _private_home() as home:
        progress("Writing vaults", 0, 0)
        steps = _of_a_year(plan, report, home) if plan.year_notes else _of_two_vaults(plan, report, home, engine)
        for done, step in enumerate(steps):
            progress(f"Measuring {step.__name__.replace('_', ' ')}", done, len(steps))
            step()
    return report


def _of_two_vaults(plan: Plan, report: Report, home: Path, engine: str) -> list[Callable[[], None]]:
    small = Subject(home / "small", plan.files, plan.seed)
    large = Subject(home / "large", LARGE_FACTOR * plan.files, plan.seed)
    time.sleep(_SETTLE_SECONDS)
    reads, writes = Reads(plan, report, small, large, engine), Writes(plan, report, small, large, engine)
    steps = [reads.first_keywords, reads.first_vectors, reads.engines, reads.cold, reads.warm, reads.backlog]
    steps += [writes.storing, writes.syncing, writes.unpushed, writes.bulk_change, writes.importing]
    return [*steps, writes.maintaining, reads.endurance, reads.turns]


def _of_a_year(plan: Plan, report: Report, home: Path) -> list[Callable[[], None]]:
    years = [Year(plan, report, home, as_conversations) for as_conversations in (True, False)]
    return [step for each in years for step in (each.first_index, each.daily_use)]


@contextmanager
def _private_home() -> Iterator[Path]:
    """Keeps the user's config out of the measurements, and the measurements out of the user's cache."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="vault-benchmark-") as folder:
        home = Path(folder).resolve()
        os.environ.update(VAULT_MODELS_DIR=places.models_folder(), VAULT_SIDECAR="off")
        os.environ.update({f"XDG_{kind.upper()}_HOME": str(home / kind) for kind in ("cache", "config", "state")})
        (home / "gitconfig").write_text(_GIT_CONFIG)
        os.environ["GIT_CONFIG_GLOBAL"] = str(home / "gitconfig")
        os.environ.pop(places.BLAS_THREADS, None)  # Our own setting, which the yardsticks would not have.
        try:
            yield home
        finally:
            os.environ.clear()
            os.environ.update(before)
