"""Runs every check, and with `fix` the safe repairs and then every check again."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from vault_indexer import places
from vault_indexer.doctor import agents, commits, deep, projects, records, upkeep
from vault_indexer.doctor.device import DeviceChecks, config_finding
from vault_indexer.doctor.findings import ERROR, OK, REMARK, WARNING, Check, Diagnosis, Finding, Findings
from vault_indexer.doctor.notes import NoteChecks
from vault_indexer.errors import ConfigError, VaultError
from vault_indexer.index.library import Library
from vault_indexer.progress import Progress, no_progress
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.view.audience import Audience
from vault_indexer.write.access import Access
from vault_indexer.write.writer import Writer

_SHOWN_FOR_A_CHECK, _MOST_ALIKE = 50, 2
_ORDER = (ERROR, WARNING, REMARK, OK)


def examine(folder: str, fix: bool = False, thorough: bool = False, progress: Progress = no_progress) -> Diagnosis:
    """Runs the checks. This takes a folder, not an open vault, because a vault with a broken config does not open."""
    root = places.find_vault(folder)
    try:
        library = Library(root, progress)
    except ConfigError as error:
        return _diagnosis({"config": [config_finding(ERROR, str(error))]}, [])
    with closing(library):
        access = Access(library, Audience(), Writer(root, "doctor"))
        access.writer.settle()
        found = _run_checks(access, thorough)
        repairs = dict.fromkeys(each.repair for findings in found.values() for each in findings if each.repair)
        if not fix or not (repairs or found["index"]):  # The index's check is its own repair.
            return _diagnosis(found, [])
        for repair in repairs:
            with suppress(VaultError, OSError):  # The second look reports what is still wrong.
                repair()
        after = _run_checks(access, thorough)
        return _diagnosis(after, [name for name in found if len(after[name]) < len(found[name])])


def _run_checks(access: Access, thorough: bool) -> dict[str, list[Finding]]:
    device, notes = DeviceChecks(access.library), NoteChecks(access)
    checks: dict[str, Callable[[], Findings]] = {
        "config": device.config,
        "index": device.index,
        "model": device.model,
        "sidecar": device.sidecar,
        "service": device.service,
        "store": device.store,
        "watching": device.watching,
        "disk": device.disk,
        "permissions": device.permissions,
        "git": device.git,
        "commits": partial(commits.commits, access.writer),
        "sync": device.sync,
        "hosts": partial(agents.hosts, access.library.root),
        "hooks": partial(agents.hooks, access.library.root),
        "transcripts": partial(agents.transcripts, access.library),
        "projects": partial(projects.projects, access),
        "maintenance": partial(upkeep.maintenance, access.library),
        "guesses": partial(upkeep.guesses, access),
        "readable": notes.readable,
        "frontmatter": notes.frontmatter,
        "ids": notes.ids,
        "links": notes.links,
        "sources": notes.sources,
        "supersession": notes.supersession,
        "names": notes.names,
        "nesting": notes.nesting,
        "markers": notes.markers,
        "disputes": notes.disputes,
        "copies": notes.copies,
        "secrets": notes.secrets,
        "memory_size": notes.memory_size,
        "records": partial(records.records, access),
        "credentials": partial(records.credentials, access),
        "skills": partial(records.skills, access),
    }
    if thorough:
        checks["hashes"] = lambda: deep.hashes(access.library, NoteChecks(access).files)
        checks["round_trip"] = partial(deep.round_trip, access.library)
    found = {}
    for name, check in checks.items():
        try:
            found[name] = list(check())
        except (VaultError, OSError) as error:
            found[name] = [Finding(ERROR, f"could not be checked: {error}", "vault status")]
    return found


def _diagnosis(found: dict[str, list[Finding]], repaired: list[str]) -> Diagnosis:
    checks = []
    for name, findings in found.items():
        alike: dict[object, list[Finding]] = defaultdict(list)
        for finding in findings:  # Each error keeps its own place, since each needs mending.
            alike[finding if finding.status == ERROR else (finding.status, finding.message)].append(finding)
        groups = sorted(alike.values(), key=lambda group: _ORDER.index(group[0].status))
        checks += [check for group in groups[:_SHOWN_FOR_A_CHECK] for check in _folded(name, group)]
        if more := [finding for group in groups[_SHOWN_FOR_A_CHECK:] for finding in group]:
            checks.append(
                Check(name, more[0].status, f"and {len(more):,} more like these", "mend these, and look again")
            )
        if not findings:
            checks.append(Check(name, OK, "nothing found"))
    counts = Counter(finding.status for findings in found.values() for finding in findings)
    overall = "unhealthy" if counts[ERROR] else "degraded" if counts[WARNING] else "healthy"
    passed = sum(all(finding.status in (OK, REMARK) for finding in findings) for findings in found.values())
    summary = f"{passed} of {len(found)} checks passed; errors: {counts[ERROR]:,}, warnings: {counts[WARNING]:,}"
    return Diagnosis(overall, sorted(checks, key=lambda check: _ORDER.index(check.status)), summary, repaired)


def _folded(name: str, alike: list[Finding]) -> list[Check]:
    """Findings with one message, as one check with a count if there are many."""
    is_folded = len(alike) > _MOST_ALIKE
    more = f" (and in {len(alike) - 1:,} more places)" if is_folded else ""
    also = tuple((each.path, each.line) for each in alike[1:_SHOWN_FOR_A_CHECK] if each.path and is_folded)
    return [
        Check(
            name,
            status,
            mask_secrets((f"{path}:{line}: " if path else "") + message + more),
            fix or None,
            path,
            line,
            also,
        )
        for status, message, fix, path, line, _ in alike[: 1 if is_folded else None]
    ]
