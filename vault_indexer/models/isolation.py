"""How each host is started as a judge: with the user's provider, and with none of their hooks, tools or instructions.

The host must also keep no copy of what it reads. One that cannot be started so is refused.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer import places
from vault_indexer.errors import ConfigError, ModelUnavailable

_INSTRUCTIONS = "Do the task in the message, and answer with the JSON alone."
_OTHER_JUDGES = "or unset chat.agent and set chat.endpoint and chat.name"

# Each of these makes Claude Code's telemetry hold the prompt or the answer.
_CLAUDE_RECORDERS = (
    "OTEL_LOG_USER_PROMPTS",
    "OTEL_LOG_ASSISTANT_RESPONSES",
    "OTEL_LOG_RAW_API_BODIES",
    "OTEL_LOG_TOOL_CONTENT",
    "OTEL_LOG_TOOL_DETAILS",
    "ENABLE_BETA_TRACING_DETAILED",
)

# The keys to leave out are listed, and not those to keep, so that a new way to choose a provider is never lost.
_CODEX_LEFT_OUT = (
    *("hooks", "notify", "mcp_servers", "plugins", "marketplaces", "projects", "tools", "agents", "skills"),
    *("instructions", "developer_instructions", "compact_prompt", "experimental_compact_prompt_file"),
    *("permissions", "default_permissions", "approvals_reviewer", "cli_auth_credentials_store"),
    *("sqlite_home", "log_dir", "rollout_trace", "experimental_thread_store", "experimental_thread_store_endpoint"),
)
_CODEX_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "multi_agent", "multi_agent_v2", "apps"),
    *("plugins", "hooks", "goals", "memories", "browser_use", "computer_use", "image_generation", "sleep_tool"),
    "tool_suggest",
)
_CODEX_RECORDERS = ("CODEX_SQLITE_HOME", "CODEX_ROLLOUT_TRACE_ROOT")
# These are linked and not copied, because renewing a sign-in ends the token that the user's own file holds.
_CODEX_SIGN_IN_FILES = ("auth.json", "auth.lock", ".env")


class Command(NamedTuple):
    program: str
    arguments: list[str]
    environment: dict[str, str]


def isolated_command(agent: str, folder: Path, schema: dict[str, Any]) -> Command:
    """A command that reads its prompt from stdin, and its files from the private `folder`. Raises ModelUnavailable."""
    if agent == "gemini":
        raise ModelUnavailable(
            "Gemini CLI cannot judge, because it would run your hooks, read GEMINI.md and keep a copy of your notes; "
            f"set chat.agent to claude-code or codex, {_OTHER_JUDGES}"
        )
    try:
        return _codex(folder, schema) if agent == "codex" else _claude_code(folder, schema)
    except (ConfigError, OSError) as error:
        raise ModelUnavailable(f"{agent} was not asked, since it might not use your provider: {error}") from None


def _claude_code(folder: Path, schema: dict[str, Any]) -> Command:
    """Claude Code drops all of a settings file that has one bad value, so the provider's keys are given again."""
    own = _claude_settings()
    settings = {
        # The client's log would be printed among the answer.
        "env": own.get("env", {}) | dict.fromkeys(_CLAUDE_RECORDERS, "0") | {"ANTHROPIC_LOG": "off"},
        "disableAllHooks": True,
        "autoMemoryEnabled": False,
    }
    if "apiKeyHelper" in own:
        settings["apiKeyHelper"] = own["apiKeyHelper"]
    # The settings may hold a key, which other users could read on a command line.
    (file := folder / "settings.json").write_text(json.dumps(settings))
    arguments = [
        *("--print", "--safe-mode", "--no-session-persistence", "--system-prompt", _INSTRUCTIONS),
        *("--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
        # A repository around the temporary folder could otherwise name another provider.
        *("--setting-sources", "user", "--settings", str(file), "--json-schema", json.dumps(schema)),
    ]
    return Command("claude", arguments, dict(os.environ))


def _claude_settings() -> dict[str, Any]:
    path = os.path.join(places.host_folder("claude-code"), "settings.json")
    try:
        settings = json.loads(places.read_config_text(path).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}; correct it in an editor") from None
    match settings:
        case dict() if isinstance(settings.get("env", {}), dict) and isinstance(settings.get("apiKeyHelper", ""), str):
            return settings
    raise ConfigError(f"{path} must be an object, its env too, and its apiKeyHelper a string; correct it in an editor")


def _codex(folder: Path, schema: dict[str, Any]) -> Command:
    """No option keeps Codex from the AGENTS.md in its home, so it gets a home of its own."""
    import tomlkit

    own_home, home = Path(places.host_folder("codex")), folder / "codex"
    own: dict[str, Any] = places.read_toml(str(own_home / "config.toml"))
    _check_sign_in(own, own_home)
    home.mkdir()
    for name in _CODEX_SIGN_IN_FILES:
        if (own_home / name).exists():
            (home / name).symlink_to(own_home / name)
    config = {key: value for key, value in own.items() if key not in _CODEX_LEFT_OUT}
    if isinstance(catalog := config.get("model_catalog_json"), str):
        config["model_catalog_json"] = str(own_home / os.path.expanduser(catalog))
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    (instructions := folder / "instructions.md").write_text(_INSTRUCTIONS)
    (schema_file := folder / "schema.json").write_text(json.dumps(schema))
    overrides = [
        f"model_instructions_file={tomlkit.string(str(instructions)).as_string()}",
        *("project_doc_max_bytes=0", "project_root_markers=[]", "skills.include_instructions=false"),
        *("agents.enabled=false", 'web_search="disabled"', 'otel.exporter="none"', 'otel.trace_exporter="none"'),
        *('approval_policy="never"', "include_permissions_instructions=false", "include_environment_context=false"),
        *(f"features.{name}=false" for name in _CODEX_FEATURES_OFF),
    ]
    arguments = [
        # Its patch tool cannot be switched off, so the sandbox has to refuse it.
        *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
        *("--output-schema", str(schema_file), *(f"--config={each}" for each in overrides)),
    ]
    environment = {name: value for name, value in os.environ.items() if name not in _CODEX_RECORDERS}
    return Command("codex", arguments, environment | {"CODEX_HOME": str(home)})


def _check_sign_in(config: dict[str, Any], home: Path) -> None:
    """Codex finds a sign-in that is in the keyring, or one for a gateway, only from the user's own home."""
    store = config.get("cli_auth_credentials_store")
    if store == "keyring" or (store == "auto" and not (home / "auth.json").exists()):
        raise ModelUnavailable(
            "Codex cannot judge while its sign-in is in the keyring, because it would have to read your AGENTS.md; "
            f'set cli_auth_credentials_store = "file" in {home / "config.toml"} and run `codex login`, {_OTHER_JUDGES}'
        )
    match config:
        case {"model_provider": str(name), "model_providers": dict(providers)}:
            if isinstance(provider := providers.get(name), dict) and "gateway_oauth" in provider:
                raise ModelUnavailable(
                    "Codex cannot judge with a gateway_oauth sign-in, because it would have to read your AGENTS.md; "
                    f"set chat.agent to claude-code, {_OTHER_JUDGES}"
                )
