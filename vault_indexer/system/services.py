"""A program that runs at each login: a launchd agent on macOS, and a systemd user unit on Linux."""

import os
import plistlib
import shlex
import subprocess
import time
from dataclasses import dataclass
from html import escape
from pathlib import Path

from vault_indexer import places
from vault_indexer.system import this

# `launchctl bootout` returns before the program has ended, and until then launchd refuses to load it again.
_RESTART_TRIES, _RETRY_SECONDS = 25, 1.0


@dataclass(frozen=True)
class Service:
    """`start` and `stop` give what the service manager refused, and what to run by hand."""

    path: Path
    content: bytes
    start_commands: list[list[str]]
    stop_command: list[str]

    def start(self, has_just_stopped: bool) -> str | None:
        for _ in range(_RESTART_TRIES - 1 if has_just_stopped and this.IS_MACOS else 0):
            if not _run(self.start_commands):
                return None
            time.sleep(_RETRY_SECONDS)
        return _run(self.start_commands)

    def stop(self) -> str | None:
        return _run([self.stop_command])

    def has_argument(self, word: str) -> bool:
        """Whether the installed file passes this word to its program."""
        written = f">{escape(word, False)}<" if this.IS_MACOS else _quoted(word.replace("$", "$$"))
        return written in self.path.read_text("utf-8", "replace")


def service_named(name: str, command: list[str], environment: dict[str, str]) -> Service:
    return (_launchd if this.IS_MACOS else _systemd)(name, command, environment)


def _launchd(name: str, command: list[str], environment: dict[str, str]) -> Service:
    path = Path.home() / "Library/LaunchAgents" / f"{name}.plist"
    agent = {
        "Label": name,
        "ProgramArguments": command,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 30,
    }
    domain = f"gui/{os.getuid()}"
    start = ["launchctl", "bootstrap", domain, str(path)]
    return Service(path, plistlib.dumps(agent), [start], ["launchctl", "bootout", f"{domain}/{name}"])


def _systemd(name: str, command: list[str], environment: dict[str, str]) -> Service:
    unit = Path(places.bundled("templates"), "sidecar.service").read_text(encoding="utf-8")
    content = unit.format(
        command=" ".join([_quoted(command[0]), *(_quoted(word.replace("$", "$$")) for word in command[1:])]),
        environment=" ".join(_quoted(f"{key}={value}") for key, value in environment.items()),
    )
    path = Path(places.user_config_file()).parent.parent / "systemd/user" / f"{name}.service"
    systemctl = ["systemctl", "--user"]
    start = [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", path.name]]
    return Service(path, content.encode(), start, [*systemctl, "disable", "--now", path.name])


def _quoted(word: str) -> str:
    """One word of a unit file, whatever it holds."""
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return '"' + "".join(escaped).replace("%", "%%") + '"'


def _run(commands: list[list[str]]) -> str | None:
    for command in commands:
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30)
            cause = done.stderr.strip() or f"exit {done.returncode}" if done.returncode else None
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = str(error)
        if cause:
            return f"{command[0]} failed ({cause}); when it works, run: {' && '.join(map(shlex.join, commands))}"
    return None
