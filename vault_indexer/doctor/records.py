"""Checks records against their kinds, the credential store, and the skills that came from procedures."""

import shlex

from vault_indexer.doctor.findings import WARNING, Finding, Findings
from vault_indexer.errors import VaultError
from vault_indexer.records.credentials import Credentials
from vault_indexer.records.kinds import load_kinds
from vault_indexer.records.procedures import Procedures
from vault_indexer.records.reading import RecordReader
from vault_indexer.records.skills import Skills
from vault_indexer.write.access import Access
from vault_indexer.write.files import Files


def records(access: Access) -> Findings:
    kinds, view = load_kinds(access.library.config), access.open_view()

    def invalid() -> list[Finding]:
        reader = RecordReader(view, kinds)
        return [
            Finding(
                WARNING,
                problem,
                f"vault edit {shlex.quote(record.path)}",
                record.path,
                line_of(record.path, "status" if " is no status " in problem else problem.split()[0].rstrip(":")),
            )
            for kind in kinds.by_name.values()
            for record in reader.all(kind)
            for problem in record.problems
        ]

    def line_of(path: str, key: str) -> int:
        return Files(access.library.root).document(path).header.line_of(key) if not path.startswith("@") else 1

    yield from (Finding(WARNING, problem, "$EDITOR .vault/config.toml") for problem in kinds.problems.values())
    yield from view.at_once(invalid)


def credentials(access: Access) -> Findings:
    try:
        yield from (Finding(WARNING, *trouble) for trouble in Credentials(access, "credential").troubles())
    except VaultError as error:
        yield Finding(WARNING, str(error), "vault credential device list")


def skills(access: Access) -> Findings:
    for skill in Skills(access, Procedures(access, "procedure")).audit():
        fix = f"vault crystallize, or vault skills remove {shlex.quote(skill.name)}"
        yield Finding(WARNING, "; ".join(skill.problems), fix, skill.path, 1)
