"""Registers the sidecar with the system's service manager, for this user."""

import os
import plistlib
import shlex
import subprocess
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

from vault_indexer import places
from vault_indexer.sidecar import control
from vault_indexer.system import working_copy
from vault_indexer.system.safe_write import write_file

# Without these, a nightly judge would send the notes to its agent's default provider.
_PROVIDER_VARIABLES = (
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    *(f"CLAUDE_CODE_USE_{each}" for each in ("BEDROCK", "VERTEX", "FOUNDRY")),
)
_KEPT_VARIABLES = (*places.FOLDER_VARIABLES, *places.HOST_VARIABLES, *_PROVIDER_VARIABLES, "HF_HOME", "PATH")


@dataclass(frozen=True)
class Outcome:
    """The outcome of installing or removing the service.

    `problem` says what the service manager refused, and what to run by hand.
    """

    path: str
    changed: bool
    problem: str | None


@dataclass(frozen=True)
class Service:
    path: Path
    content: bytes
    start: list[list[str]]
    stop: list[str]


def install(root: str) -> Outcome:
    service = service_for(root, sys.platform)
    if service.path.exists():
        _run([service.stop])
    write_file(service.path, service.content)
    return Outcome(str(service.path), True, _run(service.start))


def uninstall(root: str) -> Outcome:
    service = service_for(root, sys.platform)
    if not service.path.exists():
        return Outcome(str(service.path), False, None)
    problem = _run([service.stop])
    service.path.unlink()
    return Outcome(str(service.path), True, problem)


def is_outdated(root: str) -> bool:
    """True if the vault has a service, and that still names the path from which the vault has moved."""
    file = service_for(root, sys.platform).path
    if not file.exists():
        return False
    # As a unit file and a property list write it.
    paths = (root, working_copy.label_of(root).path)
    spellings = (each for path in paths for each in (_quoted(path.replace("$", "$$")), f">{escape(path, False)}<"))
    return not any(each in file.read_text("utf-8", "replace") for each in spellings)


def service_for(root: str, platform: str) -> Service:
    name = f"{places.APP}-{working_copy.label_of(root).key}"
    environment = {key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ}
    return (_launchd if platform == "darwin" else _systemd)(name, control.command(root, on_demand=False), environment)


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
