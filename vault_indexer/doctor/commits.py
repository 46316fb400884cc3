"""Finds the writes that were saved, and that git did not take."""

from functools import partial

from vault_indexer.doctor.findings import WARNING, Finding, Findings
from vault_indexer.errors import GitError
from vault_indexer.history import log
from vault_indexer.history.git import Repository
from vault_indexer.notes.text import count, shortened
from vault_indexer.write.files import inside, read_or_none
from vault_indexer.write.hand_edits import hand_edits
from vault_indexer.write.journal import Journal, JournalRecord
from vault_indexer.write.writer import Writer

_REASON_CHARS = 300


def commits(writer: Writer) -> Findings:
    repository = Repository(writer.root)
    try:
        repository.check_ready()
    except GitError:
        return  # The check of git reports this.
    if owed := _owed(repository):
        files, (record, paths) = count(sum(len(paths) for _, paths in owed), "file was", "files were"), owed[-1]
        reason = shortened(" ".join((record.uncommitted or "git refused").split()), _REASON_CHARS)
        message = f"{files} saved, but not committed: {reason}. Mend that first"
        yield Finding(WARNING, message, "vault doctor --fix", paths[0], 1, partial(_commit, writer))


def _owed(repository: Repository) -> list[tuple[JournalRecord, list[str]]]:
    """Each recent change that has no commit, the oldest first, with the files that are still as it left them."""
    journal = Journal(root := str(repository.root))
    records = [record for done in journal.recent() if not done.commit and (record := journal.record_of(done))]
    dirty, owed = set(repository.uncommitted() if records else ()), []
    for record in records:
        paths = [e.path for e in record.edits if e.path in dirty and read_or_none(inside(root, e.path)) == e.after]
        dirty.difference_update(paths)
        owed += [(record, paths)] if paths else []
    return owed[::-1]


def _commit(writer: Writer) -> None:
    """Each change under its own message. Those that the journal no longer has go in as a sync would commit them."""
    repository = Repository(writer.root)
    with writer.locked():
        allowed = hand_edits(repository).paths
        for record, paths in _owed(repository):
            if clean := [path for path in paths if path in allowed]:
                repository.commit(clean, record.message)
        if rest := hand_edits(repository).paths:
            repository.commit(rest, log.by_hand(len(rest)))
