"""The MCP server. It holds no vault open: each call goes to the sidecar, or else opens the vault for itself."""

import json
import os
import subprocess
import warnings
from contextlib import suppress
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlparse

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from vault_indexer import __version__, client, places
from vault_indexer.agents.host_table import HOSTS
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool_in, has_failed
from vault_indexer.agents.toolset import FOR_MODEL, INSTRUCTIONS, TIDY, Answer, listed, tools_for
from vault_indexer.errors import VaultError
from vault_indexer.sidecar.control import start_on_demand
from vault_indexer.vault import Vault

_ROOTS_SECONDS = 2
# How the names start that hosts give themselves. These tell a host where `connect` has not set the server up.
_CLIENT_NAMES = (
    "claude-code", "claude-ai", "codex-mcp-client", "gemini-cli", "opencode", "openclaw", "cursor-vscode",
    "Visual Studio Code",
)  # fmt: skip
_LOADED_CODE = places.code_stamp()
_RESTART = "vault was upgraded or removed while its MCP server was running; ask the user to restart this agent host"


class Caller(NamedTuple):
    """Whom a call is made for. One on another machine has no `folder` here, and works in `remote_project`."""

    policy: Policy
    agent: str
    is_a_host: bool
    folder: str
    remote_project: str | None = None


class Callers(Protocol):
    """How a transport tells who is behind a request."""

    async def policy(self, context: ServerRequestContext[Any]) -> Policy: ...

    async def caller(self, context: ServerRequestContext[Any]) -> Caller: ...

    def turn(self, context: ServerRequestContext[Any]) -> anyio.Lock:
        """Each caller has one call in the common queue, so that many calls of one do not hold up another."""


class _OnlyCaller:
    """The program that started this server."""

    def __init__(self, policy: Policy, agent: str | None) -> None:
        self._policy, self._agent, self._turn = policy, agent, anyio.Lock()

    async def policy(self, context: ServerRequestContext[Any]) -> Policy:
        return self._policy

    async def caller(self, context: ServerRequestContext[Any]) -> Caller:
        known = context.session.client_params
        name = self._agent or (known.client_info.name if known else "mcp")
        return Caller(self._policy, name, is_a_host(context, self._agent), await _working_folder(context))

    def turn(self, context: ServerRequestContext[Any]) -> anyio.Lock:
        return self._turn


def serve(root: str, policy: Policy, agent: str | None) -> None:
    """Over stdio, until the client goes. Without `agent`, commits name the client as it names itself."""

    async def run() -> None:
        server = server_for(root, _OnlyCaller(policy, agent))
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    start_on_demand(root)
    anyio.run(run)


def server_for(root: str, callers: Callers) -> Server[Any]:
    one_at_a_time = anyio.Lock()  # Calls in this process would each load the model.
    has_tools = not os.environ.get(places.IN_A_JUDGE)

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool.name,
                    description=tool.description,
                    input_schema=tool.schema,
                    annotations=types.ToolAnnotations(
                        read_only_hint=not tool.writes,
                        destructive_hint=tool.overwrites,
                        open_world_hint=False,
                    ),
                )
                for tool in (listed(await callers.policy(context), root) if has_tools else ())
            ]
        )

    async def call(context: ServerRequestContext[Any], request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            # Gemini CLI adds this argument to every tool for its own use, and then passes it on.
            arguments = {key: each for key, each in (request.arguments or {}).items() if key != "wait_for_previous"}
            async with callers.turn(context), one_at_a_time:
                caller = await callers.caller(context)
                answer = await anyio.to_thread.run_sync(_call, root, caller, request.name, arguments)
        except (VaultError, OSError) as error:
            return _failure(str(error))
        except Exception:
            if places.code_stamp() == _LOADED_CODE:
                raise
            return _failure(_RESTART)  # The upgrade came in the middle of this call.
        lines = _encodable(answer.pop(FOR_MODEL, ""))
        text = _encodable(json.dumps(answer, ensure_ascii=False, separators=(",", ":")))
        content: list[types.ContentBlock] = [types.TextContent(text=lines or text)]
        # Claude Code, Codex and VS Code would give their model the JSON in place of the lines.
        structured = None if caller.is_a_host else json.loads(text)
        return types.CallToolResult(content=content, structured_content=structured, is_error=has_failed(answer))

    async def may_tidy(context: ServerRequestContext[Any]) -> bool:
        return has_tools and "memory_review" in tools_for(await callers.policy(context))

    async def list_prompts(context: ServerRequestContext[Any], _: object) -> types.ListPromptsResult:
        tidy = types.Prompt(name="tidy", description="Review the logs, and keep what lasts.")
        return types.ListPromptsResult(prompts=[tidy] if await may_tidy(context) else [])

    async def get_prompt(
        context: ServerRequestContext[Any], request: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if request.name != "tidy" or not await may_tidy(context):
            raise MCPError(types.INVALID_PARAMS, "there is no such prompt")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=types.TextContent(text=TIDY))])

    return Server(
        "vault-memory",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


def is_a_host(context: ServerRequestContext[Any], agent: str | None, program: str = "") -> bool:
    known = context.session.client_params
    return agent in HOSTS or (known.client_info.name if known else program).startswith(_CLIENT_NAMES)


async def _working_folder(context: ServerRequestContext[Any]) -> str:
    """The folder that the agent works in. Editors start a server in the home folder, and Codex may share a server."""
    with suppress(LookupError, TypeError, StopIteration):
        return str(next(iter(dict(context.meta or {})["x-codex-turn-metadata"]["workspaces"])))  # type: ignore[index]
    known = context.session.client_params
    if known and known.capabilities.roots:
        with anyio.move_on_after(_ROOTS_SECONDS), suppress(Exception), warnings.catch_warnings(action="ignore"):
            roots = (urlparse(str(each.uri)) for each in (await context.session.list_roots()).roots)
            return next(unquote(each.path) for each in roots if each.scheme == "file")
    return places.working_folder()


def _call(root: str, caller: Caller, name: str, arguments: Answer) -> Answer:
    policy, agent, _, folder, remote_project = caller
    tool = tools_for(policy).get(name)
    remote = [] if remote_project is None else [f"--remote={remote_project}"]
    command, stdin = (
        ["tool", *policy.flags, *remote, f"--agent={agent}", "--json", "--for-model", "--", name],
        json.dumps(arguments),
    )
    if places.code_stamp() != _LOADED_CODE:
        return _call_installed_program(root, folder, command, stdin)
    try:
        reply = client.ask(root, client.command_request(root, command, bool(tool and tool.writes), stdin, folder))
    except client.NoAnswer as silence:
        if silence.may_have_written:
            raise VaultError("the sidecar stopped in the middle of this write; search before repeating it") from None
        with Vault.open(root) as vault:
            answer = call_tool_in(vault, folder, agent, policy, name, arguments, True, remote_project)
        start_on_demand(root)
        return answer
    return _answer_in(reply["code"], reply["stdout"], reply["stderr"])


def _call_installed_program(root: str, folder: str, command: list[str], stdin: str) -> Answer:
    """After an upgrade, a module that this process has yet to import would not fit the modules that it has."""
    argv, cwd = [*places.AS_MODULE, "--vault", root, *command], folder if os.path.isdir(folder) else "/"
    try:
        done = subprocess.run(argv, input=stdin.encode(), cwd=cwd, capture_output=True)
        return _answer_in(done.returncode, done.stdout.decode(), _RESTART)
    except (OSError, ValueError):
        raise VaultError(_RESTART) from None


def _answer_in(code: int, stdout: str, other_failure: str) -> Answer:
    answer = json.loads(stdout or "{}")
    if code:
        raise VaultError(answer.get("error") or other_failure)
    return dict(answer)


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=_encodable(message))], is_error=True)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
