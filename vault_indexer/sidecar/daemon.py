"""The sidecar's life: one for a vault, current with its config and its own code, gone when it is not wanted."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from logging.handlers import RotatingFileHandler
from pathlib import Path

import vault_indexer
from vault_indexer import client, places
from vault_indexer.client import Message, NeedsCaller
from vault_indexer.errors import Busy, ConfigError, VaultError
from vault_indexer.index.library import Library
from vault_indexer.plain import to_plain
from vault_indexer.reports import SidecarStatus, sidecar_status
from vault_indexer.sidecar import control
from vault_indexer.sidecar.copies import CopyKeeper
from vault_indexer.sidecar.indexer import Indexer
from vault_indexer.sidecar.nightly import Nightly
from vault_indexer.sidecar.schedule import SyncSchedule
from vault_indexer.sidecar.server import Capture, Relay, Server
from vault_indexer.system import heap, working_copy
from vault_indexer.system.labels import read_label
from vault_indexer.system.locks import file_lock
from vault_indexer.vault import Vault

log = logging.getLogger(__name__)

RunCommand = Callable[[Sequence[str], Vault, str | None, str], int]

_CHECK_SECONDS = 5
_LOG_BYTES = 1_000_000


def run_sidecar(root: str, run_command: RunCommand, on_demand: bool) -> None:
    """Returns on SIGINT or SIGTERM, or when an `on_demand` sidecar has been idle or is not the first."""
    with ExitStack() as stack:
        if not on_demand and sidecar_status(root).on_demand:
            control.stop(root)
        try:
            # A moment's wait, because clients test this lock too.
            stack.enter_context(file_lock(control.lock_file(root), wait=0.2 if on_demand else 2))
        except Busy:
            if on_demand:
                return
            raise VaultError("a sidecar runs for this vault already; `vault sidecar stop` ends it") from None
        control.lock_file(root).write_text(str(os.getpid()))
        _start_logging(root, also_stderr=not on_demand)
        heap.keep_small()
        sidecar = Sidecar(root, run_command, on_demand)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sidecar.leave("stopped"))
        sidecar.run()
    if sidecar.starts_again:
        os.execv(sys.executable, control.command(root, on_demand))


class Sidecar:
    def __init__(self, root: str, run_command: RunCommand, on_demand: bool) -> None:
        self.starts_again = False
        self._root, self._run_command, self._on_demand = root, run_command, on_demand
        self._code, self._config = places.code_stamp(), _config_texts(root)
        self._surroundings, self._label = client.surroundings(root), working_copy.label_of(root)
        self._indexer = Indexer(Library(root))
        # One at a time: commands share the process's stdout and environment.
        self._commands = ThreadPoolExecutor(1, "command")
        self._stdout, self._stderr = Relay(), Relay()
        self._leaving = threading.Event()
        self._reason = ""
        self._last_request = time.monotonic()

    def run(self) -> None:
        server = Server(client.socket_path(self._root), self._respond)
        log.info("Watching %s (pid %d, version %s)", self._root, os.getpid(), vault_indexer.__version__)
        schedule, nightly, copies = SyncSchedule(), Nightly(self._root), CopyKeeper()
        while not self._leaving.wait(_CHECK_SECONDS):
            self._commands.submit(self._keep_current)
            self._commands.submit(lambda: copies.tick(self._indexer))
            if time.monotonic() - self._last_request < 3 * _CHECK_SECONDS:
                heap.release()
            settings = self._indexer.library.settings
            schedule.tick(self._indexer.library)
            nightly.tick(settings.maintenance)
            idle_seconds = 60 * settings.sidecar.idle_minutes
            if self._indexer.is_busy or settings.sync.every_minutes or settings.maintenance.nightly:
                self._last_request = time.monotonic()
            elif self._on_demand and 0 < idle_seconds < time.monotonic() - self._last_request:
                self.leave("idle")
            if not os.path.exists(server.path):  # Nobody could reach us, or stop us.
                self.leave("its socket was removed")
        server.withdraw()
        self._commands.shutdown(cancel_futures=True)
        schedule.finish(seconds=2)
        self._indexer.stop(wait=5)
        log.info("Leaving: %s", self._reason)

    def leave(self, reason: str) -> None:
        self._reason = reason
        self._leaving.set()

    def status(self) -> SidecarStatus:
        indexer = self._indexer
        return SidecarStatus(
            running=True,
            pid=os.getpid(),
            version=vault_indexer.__version__,
            on_demand=self._on_demand,
            socket=client.socket_path(self._root),
            watching="scanning" if indexer.watcher.problem else "events",
            watch_problem=indexer.watcher.problem,
            problem=indexer.problem,
        )

    def _respond(self, request: Message, stderr: Capture) -> Message | Future[Message]:
        if request.get("do") == "status":  # Answered in every version, so that any client can see and stop us.
            return {"reply": to_plain(self.status())}
        if self._notice_move():
            return {"refused": "its vault has moved", "leaving": True}
        if self._leaving.is_set() or self._notice_upgrade():
            return {"refused": "it is leaving"}
        if (request.get("protocol"), request.get("version")) != (client.PROTOCOL, vault_indexer.__version__):
            if self._on_demand:
                self.leave("a client of another version will start its own")
            return {"refused": "it is of another version", "leaving": self._on_demand}
        if request.get("do") != "command" or request.get("surroundings") != self._surroundings:
            return {"refused": "it was started with another cache or config folder"}
        self._last_request = time.monotonic()
        return self._commands.submit(self._command, request, stderr)

    def _command(self, request: Message, stderr: Capture) -> Message:
        if problem := self._keep_current():
            return {"refused": problem}
        library = self._indexer.library
        if (key := library.settings.model.api_key_env) and key not in os.environ:
            return {"refused": f"it was started without ${key}"}
        stdout = Capture()
        stdout.is_terminal, stderr.is_terminal = request["terminals"]
        with ExitStack() as stack:
            if request["arguments"][0] != "status":  # Polling it must not hold up what it reports on.
                stack.enter_context(self._indexer.giving_way())
            stack.enter_context(_environment(request["environment"]))
            stack.enter_context(redirect_stdout(self._stdout.to(stdout)))
            stack.enter_context(redirect_stderr(self._stderr.to(stderr)))
            try:
                vault = Vault(library, "cli", sidecar=self.status)
                code = self._run_command(
                    request["arguments"], vault, request.get("stdin"), request.get("folder") or "/"
                )
            except NeedsCaller:
                return {"refused": "it has no stdin"}
        return {"reply": {"stdout": stdout.take(), "code": code}}

    def _notice_upgrade(self) -> bool:
        code = places.code_stamp()
        if code != self._code:
            self.starts_again = code is not None
            self.leave("upgraded, and starting again" if code else "uninstalled")
        return code != self._code

    def _notice_move(self) -> bool:
        """True once the vault was seen at another path, or another folder has its path."""
        at_root, own = working_copy.label_of(self._root), read_label(self._label.key)
        if has_moved := at_root.key != self._label.key or bool(own and own.name != self._label.name):
            # A service is for whichever vault is at its path.
            self.starts_again = not self._on_demand and os.path.isdir(self._root)
            self.leave("its vault has moved")
        return has_moved

    def _keep_current(self) -> str | None:
        """Opens the vault anew if a config file has changed. Says why if that cannot be done."""
        try:
            # A vault that has gone missing has not lost its config.
            if self._notice_upgrade() or self._notice_move() or not os.path.isdir(self._root):
                return "it is leaving, or the vault is missing"
            if (config := _config_texts(self._root)) == self._config:
                return None
            library = Library(self._root)
        except (ConfigError, OSError) as error:
            return str(error)
        log.info("The config has changed")
        self._indexer.stop(wait=0)
        self._indexer, self._config = Indexer(library), config
        return None


def _config_texts(root: str) -> list[str]:
    files = places.user_config_file(), os.path.join(root, places.VAULT_CONFIG)
    return [places.read_config_text(file) for file in files]


@contextmanager
def _environment(wanted: dict[str, str]) -> Iterator[None]:
    def switch(values: dict[str, str]) -> dict[str, str]:
        before = {name: value for name, value in os.environ.items() if client.is_forwarded(name)}
        if before != values:
            for name in before.keys() - values.keys():
                del os.environ[name]
            os.environ.update({name: value for name, value in values.items() if client.is_forwarded(name)})
        time.tzset()  # Also picks up a new system time zone, on a laptop that has travelled.
        return before

    own = switch(wanted)
    try:
        yield
    finally:
        switch(own)


def _start_logging(root: str, also_stderr: bool) -> None:
    file: Path = control.log_file(root)
    handlers: list[logging.Handler] = [RotatingFileHandler(file, "a", _LOG_BYTES, 1, "utf-8", errors="replace")]
    if also_stderr:
        handlers.append(logging.StreamHandler(sys.stderr))
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=handlers)
    logging.getLogger(vault_indexer.__name__).setLevel(logging.INFO)
    logging.captureWarnings(True)
    warnings.filterwarnings("ignore", "Callback with id")  # watchdog, on a moved folder; we start it afresh anyway.
    logging.raiseExceptions = False  # A full disk is no reason to print tracebacks into a client's stderr.
