"""Asks the agent that the user already has, in a headless run whose folder is deleted afterwards."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from vault_indexer import places
from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.isolation import Command, isolated_command
from vault_indexer.secrets.finding import mask_secrets
from vault_indexer.settings import ChatSettings

# A host adds the file that an @ names to the prompt, and the skill that a $ names. A note must not ask for either.
_SIGNS, _LOOKALIKES = "@$", "＠＄"


def ask_agent(settings: ChatSettings, prompt: str, schema: dict[str, Any]) -> str:
    """What the agent printed. Raises TimeoutError and ModelUnavailable."""
    prompt = prompt.translate(str.maketrans(_SIGNS, _LOOKALIKES))
    with tempfile.TemporaryDirectory(prefix="vault-judge-") as folder:
        command = isolated_command(settings.agent, Path(folder), schema)
        if settings.agent_model:
            command.arguments.append(f"--model={settings.agent_model}")
        answer = _run(command, folder, prompt, settings.timeout_seconds)
    for sign, lookalike in zip(_SIGNS, _LOOKALIKES, strict=True):
        answer = answer.replace(lookalike, sign).replace(f"\\u{ord(lookalike):x}", sign)
    return answer


def _run(command: Command, folder: str, prompt: str, seconds: float) -> str:
    if not (found := shutil.which(command.program)):
        raise ModelUnavailable(f"`{command.program}` is not on the PATH; install it, or unset chat.agent")
    pipe, env = subprocess.PIPE, command.environment | {places.IN_A_JUDGE: "1", "PWD": folder}
    with subprocess.Popen(
        [found, *command.arguments], stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
    ) as process:
        try:
            output, errors = process.communicate(prompt.encode(errors="replace"), seconds)
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise ModelUnavailable(
            f"`{command.program}` failed ({_cause(output, errors, prompt)}); "
            "see that it is up to date and signed in, and that it knows any chat.agent_model"
        )
    return output.decode(errors="replace")


def _cause(output: bytes, errors: bytes, prompt: str) -> str:
    """The last line that the host printed. Codex repeats the prompt, which a stored error must not hold."""
    printed = (errors + b"\n" + output).decode(errors="replace")
    asked = set(prompt.splitlines())
    lines = [line.strip() for line in printed.splitlines() if line.strip() and line not in asked]
    return mask_secrets(lines[-1])[:200] if lines else "it gave no reason"
