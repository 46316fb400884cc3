"""`crystallize`: proposes a skill for each proven procedure, and a new version when the procedure has changed."""

from collections.abc import Iterator
from functools import partial

from vault_indexer.errors import Refused
from vault_indexer.records.procedures import Procedures, is_proven, track_record
from vault_indexer.records.skills import Skills, key_for
from vault_indexer.upkeep.suggestion import LIKELY, StepContext, Suggestion, brief
from vault_indexer.write.change import Change
from vault_indexer.write.files import Files


def crystallize(context: StepContext) -> Iterator[Suggestion]:
    procedures = Procedures(context.access, "procedure")
    if not (proven := list(filter(is_proven, procedures.list()))):
        return
    skills, files = Skills(context.access, procedures), Files(context.access.library.root)
    installed = {skill.procedure: skill for skill in skills.list()}
    for procedure in proven:
        try:
            path, data = skills.draft(procedure, installed.get(procedure.id))
        except Refused as reason:
            context.notes.append(f"No skill for {procedure.path}: {reason}")
            continue
        if key_for(files.read(path) or b"") != key_for(data):
            summary = f"{'Renew' if procedure.id in installed else 'Install'} {path}: {brief(procedure.title)}"
            evidence = [f"{procedure.path}: {track_record(procedure)}"]
            yield Suggestion(key_for(data), summary, partial(_install, path, data), LIKELY, evidence, [procedure.id])


def _install(path: str, data: bytes, change: Change) -> None:
    change.write(path, data)
