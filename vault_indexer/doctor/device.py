"""Checks of this device: its config, model, index, sidecar, disk and git."""

import os
import re
import shlex
import shutil
import time
from functools import partial
from pathlib import Path

from vault_indexer.config import TOO_NEW
from vault_indexer.doctor.findings import ERROR, WARNING, Finding, Findings, days_since
from vault_indexer.errors import GitError, ModelUnavailable
from vault_indexer.history.git import Repository
from vault_indexer.index.library import Library
from vault_indexer.notes.text import count
from vault_indexer.reports import index_fully, sidecar_status
from vault_indexer.sidecar import control, service
from vault_indexer.sync.state import sync_status
from vault_indexer.system import watch_limit, working_copy
from vault_indexer.system.store import DeviceStore
from vault_indexer.system.store_file import SET_ASIDE
from vault_indexer.view.view import View

LOW_DISK_BYTES = 200_000_000
_STALE_SYNC_DAYS = 7
_STALE_LOCK_SECONDS = 600


class DeviceChecks:
    def __init__(self, library: Library) -> None:
        self._library, self._root = library, library.root

    def config(self) -> Findings:
        for warning in self._library.config.warnings:
            yield config_finding(WARNING, warning)

    def index(self) -> Findings:
        """Run first: any read mends the index, and it is worth knowing that it had to."""
        library = self._library
        if library.index.is_damaged():
            yield Finding(WARNING, "the index was damaged or outdated, and is now rebuilt", "vault index")
        library.prepare_for_search()

    def model(self) -> Findings:
        library, embedding = self._library, self._library.embedding
        if not embedding.model.enabled:
            return
        embed = partial(index_fully, library, rebuild=False)
        if not embedding.is_on_device():  # Looking must not start a download.
            yield Finding(
                WARNING, f"the model {embedding.model.name} is not on this device", "vault index", repair=embed
            )
            return
        try:
            embedding.ready()
        except ModelUnavailable as error:
            yield Finding(WARNING, f"keywords only: {error}", "vault index", repair=embed)
            return
        if problem := embedding.model.gpu_problem():
            yield Finding(WARNING, f"the model runs on the CPU: {problem}", "vault config set model.gpu off")
        if pending := View.open(library).pending_vectors():
            entries = count(pending, "entry has", "entries have")
            yield Finding(WARNING, f"{entries} no vector from this model yet", "vault index", repair=embed)

    def sidecar(self) -> Findings:
        status = sidecar_status(self._root)
        if status.problem:
            repair = None if status.running else partial(control.stop, self._root)
            fix = "vault sidecar logs" if status.running else "vault sidecar stop"
            yield Finding(WARNING, f"sidecar: {status.problem}", fix, repair=repair)

    def service(self) -> Findings:
        if service.is_outdated(self._root):
            message = "the sidecar's service names the folder from which this vault has moved"
            yield Finding(WARNING, message, "vault sidecar install", repair=partial(service.install, self._root))

    def store(self) -> Findings:
        DeviceStore(self._root).kinds()
        if (damaged := Path(working_copy.state_folder(self._root), SET_ASIDE)).exists():
            message = "the device store was damaged, and is made anew. The old one may hold drafts and proposals"
            yield Finding(WARNING, f"{message}, and `forget` does not reach it", f"rm {shlex.quote(str(damaged))}")

    def watching(self) -> Findings:
        if limit := watch_limit.most_folders():
            folders = sum(1 for _ in os.walk(self._root))
            if folders > limit // 2:  # Editors and other programs draw on the same allowance.
                fix = watch_limit.command_to_allow(folders)
                yield Finding(WARNING, f"the vault has {folders:,} folders, and only {limit:,} can be watched", fix)

    def disk(self) -> Findings:
        for folder in filter(os.path.isdir, (self._root, str(self._library.folder))):
            if (free := shutil.disk_usage(folder).free) < LOW_DISK_BYTES:
                status = ERROR if free < LOW_DISK_BYTES // 20 else WARNING
                yield Finding(status, f"only {free // 10**6} MB are free for {folder}", "vault clean --gone")

    def permissions(self) -> Findings:
        if not os.access(self._root, os.W_OK):
            yield Finding(WARNING, "the vault cannot be written to", f"chmod u+w {shlex.quote(self._root)}")
        for folder in filter(
            os.path.isdir, (working_copy.index_folder(self._root), working_copy.state_folder(self._root))
        ):
            if os.stat(folder).st_mode & 0o077:
                message = f"{folder} holds note text and is open to other users"
                yield Finding(
                    WARNING, message, f"chmod 700 {shlex.quote(folder)}", repair=partial(os.chmod, folder, 0o700)
                )

    def git(self) -> Findings:
        try:
            Repository(self._root).check_ready()
        except GitError as error:
            fix = "vault init" if "vault init" in str(error) else "git status"
            yield Finding(WARNING, f"changes are not committed: {error}", fix)
        lock = Path(self._root, ".git/index.lock")
        if lock.exists() and time.time() - lock.stat().st_mtime > _STALE_LOCK_SECONDS:
            yield Finding(
                WARNING,
                "git's index has been locked for long; if no git is running, remove the lock",
                f"rm {shlex.quote(str(lock))}",
            )

    def sync(self) -> Findings:
        status = sync_status(self._root)
        if not status.remote:
            return
        if status.last_failure:
            outcome = "held files back" if status.only_held_back else "failed"
            yield Finding(WARNING, f"the last sync {outcome}: {status.last_failure}", "vault sync")
        if status.unpushed:
            yield Finding(WARNING, f"{status.unpushed:,} commits are only on this device", "vault sync")
        if (days := days_since(status.last_success)) >= _STALE_SYNC_DAYS:
            yield Finding(WARNING, f"the last sync was {days} days ago", "vault sync")


def config_finding(status: str, message: str) -> Finding:
    """Config messages start with their file, and name a line or a key."""
    file = message.partition("config.toml")[0] + "config.toml"
    line = re.search(r"at line (\d+)", message)
    key = re.search(r" \w+\.(\w+)", message[len(file) :])
    lines = Path(file).read_text("utf-8", "replace").splitlines() if os.path.isfile(file) else []
    number = next((n for n, text in enumerate(lines, 1) if key and key[1] in text.lower().partition("=")[0]), 1)
    return Finding(
        status,
        message[len(file) :].lstrip(": "),
        # With a lowered format, this release would misread the vault.
        "uv tool upgrade vault-indexer" if TOO_NEW in message else f"$EDITOR {shlex.quote(file)}",
        file,
        int(line[1]) if line else number,
    )
