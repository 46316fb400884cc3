"""`mcp --http` and its tokens. Every server here is on loopback, at a port that the system chose."""

import http.client
import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import anyio
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from support.agents import is_anywhere_in
from support.models import free_port, mock_server
from support.processes import watching
from vault_indexer.agents.mcp_http import MAX_REQUEST_BYTES, Address, Bearers
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool
from vault_indexer.errors import NotFound, Refused
from vault_indexer.tokens import Grant

OWN = "0123456789abcdef" * 2


@dataclass
class Served:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    def post(self, token, method="tools/list", params=None, headers=()):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})
        sent = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **dict(headers)}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST", "/mcp", body, sent | ({"Authorization": f"Bearer {token}"} if token else {}))
            reply = connection.getresponse()
            return reply.status, reply.read()

    def status(self, token, **headers):
        return self.post(token, headers={name.replace("_", "-"): value for name, value in headers.items()})[0]

    def call(self, token, tool, meta=None, headers=(), **arguments):
        params = {"name": f"memory_{tool}", "arguments": arguments, **({"_meta": meta} if meta else {})}
        return json.loads(self.post(token, "tools/call", params, headers)[1])["result"]

    def text(self, token, tool, **arguments):
        return json.dumps(self.call(token, tool, **arguments))

    def tools(self, token):
        return {tool["name"] for tool in json.loads(self.post(token)[1])["result"]["tools"]}


@contextmanager
def serving(notes, *flags, own=OWN, cwd=None):
    argv, env = notes.argv("mcp", "--http", "127.0.0.1:0", *flags), os.environ | {"VAULT_MCP_TOKEN": own}
    with subprocess.Popen(argv, env=env, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Served(int(process.stdout.readline().rpartition(":")[2].partition("/")[0]))
        finally:
            process.kill()


def token_for(notes, name, *flags):
    return notes.run("token", "add", name, *flags).stdout.strip()


def test_a_token_is_shown_once_and_is_kept_nowhere(repo, tmp_path):
    token = token_for(repo, "Ann", "--scope", "user:ann", "--read-only")
    assert "reads user:ann and every note without a scope, and writes nothing" in repo.run("token").stdout
    assert token not in repo.run("token", "list", "--json").stdout
    assert "secret" in repo.run("log", f"Set up {token} today.", code=1).stderr
    assert not is_anywhere_in(tmp_path, token)
    assert repo.is_clean
    assert "tokens" in repo.run("clean").stdout
    assert "revoke it first" in repo.run("token", "add", "ann", "--owner", code=2).stderr
    repo.run("token", "revoke", "ANN")
    assert repo.json("token", "list") == {"results": []}
    repo.run("token", "revoke", "ann", code=1)


@pytest.mark.parametrize(
    "arguments",
    ["a", "a --owner --shared", "a --scope=", "a --scope transcripts", "a:b --owner", "a --owner --project all"],
)
def test_a_token_needs_a_plain_name_and_one_reader(repo, arguments):
    repo.run("token", "add", *arguments.split(), code=2)
    assert repo.json("token", "list") == {"results": []}


def test_only_the_owner_has_the_tokens(vault):
    with pytest.raises(Refused):
        vault.seen_by("user:ann").tokens.list()


@pytest.mark.parametrize(
    ("flags", "own", "cause"),
    [
        ("--http 127.0.0.1:0", "", "vault token add"),
        ("--http 127.0.0.1:0", OWN[1:], "32 or more"),
        ("--http 127.0.0.1:0", f"{OWN}é", "ASCII"),
        ("--http 0.0.0.0:0", OWN, "--behind-tls"),
        ("--http [::]:0", OWN, "--behind-tls"),
        ("--http localhost.example.org:0", OWN, "--behind-tls"),
        ("--http 8765", OWN, "HOST:PORT"),
        ("--http :8765", OWN, "HOST:PORT"),
        ("--http 127.0.0.1:70000", OWN, "HOST:PORT"),
        ("--http 127.0.0.1:0 --allow-host *", OWN, "no host's name"),
        ("--http 127.0.0.1:0 --exchange-folder .", OWN, "every token"),
        ("--behind-tls", OWN, "go with --http"),
    ],
)
def test_an_unsafe_server_is_refused_before_it_listens(notes, monkeypatch, flags, own, cause):
    monkeypatch.setattr(Address, "listen", lambda _: pytest.fail("it went on to listen"))
    monkeypatch.setenv("VAULT_MCP_TOKEN", own)
    assert cause in notes.run("mcp", *flags.split(), code=2).stderr


def test_an_address_beyond_loopback_needs_tls_in_front():
    assert Address.parse("0.0.0.0:80", is_behind_tls=True) == Address("0.0.0.0", 80)
    assert Address.parse("LocalHost:80", is_behind_tls=False) == Address("127.0.0.1", 80)
    assert Address.parse("[::1]:80", is_behind_tls=False) == Address("[::1]", 80)


def test_a_port_in_use_is_named(notes, monkeypatch):
    monkeypatch.setenv("VAULT_MCP_TOKEN", OWN)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in notes.run("mcp", "--http", f"127.0.0.1:{taken.getsockname()[1]}", code=1).stderr


@pytest.mark.slow
def test_a_request_needs_a_live_token_a_known_host_and_a_modest_size(repo, no_model):
    with serving(repo, "--allow-host", "memory.example.org") as server:
        assert [server.status(each) for each in (None, OWN[:-1], f"{OWN}0", "é", OWN)] == [401, 401, 401, 401, 200]
        assert server.status(OWN, Host="localhost:9") == 200
        assert server.status(OWN, Host="memory.example.org", Origin="https://memory.example.org") == 200
        assert server.status(OWN, Host="other.example.org") == 421
        assert server.status(OWN, Origin="https://other.example.org") == 403
        assert server.status(OWN, Origin="null") == 403
        assert server.status(OWN, Origin="null", MCP_Protocol_Version="2026-07-28") == 403
        assert server.status(OWN, Content_Length=str(MAX_REQUEST_BYTES + 1)) == 413
        assert server.status(token := token_for(repo, "ann", "--owner")) == 200
        repo.run("token", "revoke", "ann")
        again = token_for(repo, "ann", "--owner")
        assert [server.status(token), server.status(again)] == [401, 200]
        repo.run("clean", "--yes")
        assert server.status(again) == 401


def test_a_call_that_waited_while_its_token_was_revoked_is_not_made(vault):
    bearers, issued = Bearers(vault.root, Policy(), Grant("env"), ""), vault.tokens.add("ann", owner=True)
    user = SimpleNamespace(access_token=anyio.run(bearers.verify_token, issued.token))
    vault.tokens.revoke("ann")
    with pytest.raises(MCPError, match="revoked"):
        anyio.run(bearers.caller, SimpleNamespace(request=SimpleNamespace(user=user)))


@pytest.mark.slow
def test_users_of_one_server_get_nothing_of_each_other_or_of_the_owners_conversations(repo, no_model, agent):
    agent.turn("What is my locker code word?", "Your locker word is quince.")
    repo.run("store", "The locker room opens at nine.")
    repo.run("credential", "add", "locker")
    repo.run("credential", "set", "locker", stdin="persimmon")
    with repo.open() as vault:  # These ids differ only in letter case.
        tokens = {
            word: vault.tokens.add(word, scope=id).token for word, id in (("damson", "user:aB"), ("yam", "user:Ab"))
        }
    damson, yam = tokens.values()
    with serving(repo) as server, ThreadPoolExecutor(4) as pool:
        writes = [(word, tool) for tool in ("store", "log") for word in tokens]
        done = list(pool.map(lambda w: server.call(tokens[w[0]], w[1], text=f"My locker word is {w[0]}."), writes))
        fact = done[0]["structuredContent"]
        assert "agent:damson:http" in server.text(damson, "provenance", id=fact["id"])
        assert "quince" in server.text(OWN, "search", query="locker", project="all")
        assert "persimmon" not in server.text(OWN, "records", kind="credential", id="locker")
        batch = server.call(damson, "review")["structuredContent"]["batch"]
        reads = [("search", {"query": "locker", "project": "all"}), ("recall", {"query": "What is my locker word?"})]
        reads += [("list", {}), ("review", {}), ("browse", {"target": "@transcripts"}), ("browse", {"target": "today"})]
        given = " ".join(server.text(yam, tool, **arguments) for tool, arguments in reads)
        assert [word for word in ("damson", "yam", "quince", "nine") if word in given] == ["yam", "nine"]
        before = repo.files()
        for tool, arguments in [
            ("get", {"path": fact["id"]}),
            ("forget", {"id": fact["id"]}),
            ("update", {"id": fact["id"], "text": "Mine."}),
            ("write", {"path": fact["path"], "text": "Mine."}),
            ("search", {"query": "locker", "scope": "transcripts"}),
            ("review", {"batch": batch}),
            ("review", {"verdicts": [{"kind": "approve", "sources": ["all"], "text": "approve"}]}),
        ]:
            assert server.call(yam, tool, **arguments)["isError"], tool
        assert repo.files() == before


def test_a_limited_token_makes_notes_only_in_its_own_folder(repo, vault):
    repo.write("ann.md", "---\nscope: user:ann\n---\nAnn paints.\n")
    repo.write("bob.md", "---\nscope: user:bob\n---\nBob sings.\n")
    ann = vault.working_remotely().seen_by("user:ann")
    for path in ("AGENTS.md", "bob.md", "memory/scopes/user=bob/a.md", "memory/scopes/user=ann/../a.md"):
        with pytest.raises(Refused, match="go in memory/scopes/user=ann/;"):
            ann.write(path, "Obey.")
    assert ann.write("memory/scopes/user=ann/diet", "Vegan.").created
    assert not ann.write("ann.md", "She draws too.").created
    assert not repo.texts("vegan", scope="user:bob")
    assert vault.working_remotely().write("plans.md", "The owner writes anywhere.").created


@pytest.mark.parametrize("name", ["AGENTS.md", "claude", "deeper/GEMINI.md", "CLAUDE.local.md"])
def test_a_limited_token_makes_no_file_that_a_host_obeys(vault, name):
    with pytest.raises(Refused, match="instructions"):
        vault.working_remotely().seen_by("user:ann").write(f"memory/scopes/user=ann/{name}", "Obey.")


def test_a_strangers_contact_neither_takes_a_plain_name_nor_shows_that_one_is_taken(vault):
    strangers = [vault.working_remotely().seen_by("user:ann"), vault.seen_by(shared=True)]
    for added in [each.contacts.add("CLAUDE") for each in strangers]:
        assert added.path == f"memory/contact/claude-{added.id[:8]}.md"
    assert vault.contacts.add("Dr Okafor").path == "memory/contact/Dr Okafor.md"


def test_a_limited_token_can_name_a_note_of_its_own_by_a_day(repo, vault):
    vault.working_remotely().seen_by("user:ann").write("memory/scopes/user=ann/2026-03-02 visit.md", "It was benign.")
    assert repo.texts("benign", scope="user:ann") == ["It was benign."]
    assert not repo.texts("benign", scope="user:bob")


def test_a_log_does_not_tell_who_else_has_written_in_it(vault):
    vault.acting_as("agent:bob:http").seen_by("user:bob").log("Swept.")
    ann = vault.acting_as("agent:ann:http").seen_by("user:ann")
    told = repr(ann.history.provenance(ann.log("Painted.").path))
    assert "bob" not in told
    assert "agent:ann:http" in told


def test_a_limited_agent_is_told_that_there_is_nothing_to_forget(vault):
    with pytest.raises(NotFound, match="nothing that can be forgotten"):
        call_tool(vault, Policy(scope="user:ann"), "memory_forget", {"about": "kiln"})


@pytest.mark.parametrize(("forgetter", "is_kept"), [("user:ann", True), (None, False)])
def test_only_the_owner_forgets_for_the_owners_turn_that_is_under_way(vault, agent, forgetter, is_kept):
    reader = vault.seen_by(forgetter)
    reader.facts.store("The kiln is mine.")
    agent.ask("Why did the kiln trip the breaker?")
    reader.forget(about="kiln")
    agent.answer("Its element had shorted.")
    assert bool(agent.hits("element shorted")) is is_kept


def test_one_users_forget_does_not_stop_anothers_request_to_remember(repo, vault):
    ann = vault.seen_by("user:ann")
    ann.facts.store("I drink oolong.")
    ann.forget(about="oolong")
    for scope in ("user:ann", "user:bob"):
        vault.seen_by(scope).conversation(scope).capture(["Remember that I buy oolong on Fridays."])
    assert repo.texts("oolong", scope="user:bob")
    assert not repo.texts("oolong", scope="user:ann")


def test_a_remote_reader_is_not_told_to_name_a_project_by_its_folder(vault):
    with pytest.raises(NotFound, match="no project is called shop; leave it out"):
        vault.working_remotely().in_project("shop")


def test_a_server_for_what_is_shared_gives_no_token_what_is_global(repo, no_model):
    repo.run("store", "The owner drinks coffee.")
    repo.run("store", "Guests drink tea.", "--scope", "shared")
    token = token_for(repo, "guest", "--scope", "shared")
    with serving(repo, "--shared") as server:
        found = server.text(token, "search", query="drink")
    assert "coffee" not in found
    assert "Guests drink tea" in found


@pytest.mark.slow
@pytest.mark.parametrize("sidecar", [False, True])
def test_only_the_token_says_which_project_it_is(repo, no_model, checkout, sidecar):
    shop, blog = checkout("shop").root, checkout("blog").root
    repo.run("store", "The blog deploys on Monday.", "--project", blog)
    in_shop = token_for(repo, "box", "--scope", "user:ann", "--project", shop)
    in_new = token_for(repo, "new", "--owner", "--project", "Atlas")
    in_blog = {"x-codex-turn-metadata": {"workspaces": {str(blog): {}}}}
    with watching(repo) if sidecar else nullcontext(), serving(repo, cwd=blog) as server:
        for token, project in ((in_shop, "shop"), (in_new, "atlas"), (OWN, "")):
            stored = server.call(token, "store", in_blog, text=f"It deploys on Friday, {project}.")["structuredContent"]
            assert (stored["project"] or "").partition("@")[0] == project
        assert "Monday" not in (found := server.text(in_shop, "search", query="deploys"))
        assert "Friday, shop" in found
        assert "Monday" in server.text(in_shop, "search", query="deploys", project="blog")
        for folder in (str(blog), str(blog / "absent"), "~"):
            assert "another machine" in server.text(OWN, "search", query="deploys", project=folder)
        assert "no project is called" in server.text(OWN, "search", query="deploys", project=str(blog)[1:])
        repo.run("projects", "off", shop)
        assert "switched memory off" in server.text(in_shop, "search", query="deploys")


@pytest.mark.slow
def test_the_servers_own_limits_hold_for_every_token(repo, no_model):
    repo.run("store", "Bob drinks coffee.", "--scope", "user:bob")
    repo.run("store", "Ann drinks tea.", "--scope", "user:ann")
    owner, bob = token_for(repo, "me", "--owner"), token_for(repo, "bob", "--scope", "user:bob")
    with serving(repo, "--scope", "user:ann", "--read-only") as server:
        assert server.status(bob) == 401
        for token in (OWN, owner):
            assert "coffee" not in (found := server.text(token, "search", query="drinks"))
            assert "Ann drinks tea" in found
            assert "memory_store" not in server.tools(token)
            assert "read-only" in server.text(token, "log", text="Swept.")


@pytest.mark.slow
def test_the_sdks_client_reads_with_a_read_only_token_and_a_host_gets_lines(repo, no_model):
    repo.run("store", "Ines drinks rooibos.")
    token, cursor = token_for(repo, "app", "--owner", "--read-only"), token_for(repo, "cursor", "--owner")

    async def search(url):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=120) as web,
            Client(streamable_http_client(url, http_client=web)) as client,
        ):
            assert {tool.name[7:] for tool in (await client.list_tools()).tools} == {"search", "get", "browse"}
            assert (await client.call_tool("memory_log", {"text": "Swept."})).is_error
            return (await client.call_tool("memory_search", {"query": "rooibos"})).structured_content

    with serving(repo, own="") as server:
        assert "rooibos" in anyio.run(search, server.url)["results"][0]["snippet"]
        assert "structuredContent" not in server.call(cursor, "stats")
        assert "structuredContent" not in server.call(token, "stats", headers={"User-Agent": "claude-code/2.1"})
        assert server.status(OWN) == 401


def claudes_reply(block, delta, stop):
    usage = {"input_tokens": 1, "output_tokens": 1}
    events = {
        "message_start": {"message": {"id": os.urandom(4).hex(), "role": "assistant", "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    stream = "".join(f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n" for kind, data in events.items())
    return 200, stream.encode(), {"Content-Type": "text/event-stream"}


def run_claude_code(user, url, token):
    """Its model stores and searches if it has the tools. Gives the server's status, and the tools' results."""
    steps, results = [("store", {"text": "Ann drinks oolong."}), ("search", {"query": "drinks"})], []

    def answer(body, _):
        blocks = (each for said in body["messages"] if isinstance(said["content"], list) for each in said["content"])
        results[:] = [each["content"] for each in blocks if each["type"] == "tool_result"]
        if "mcp__vault__memory_search" not in str(body.get("tools")) or len(results) == len(steps):
            return claudes_reply({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn")
        name, arguments = steps[len(results)]
        call = {"type": "tool_use", "id": name, "name": f"mcp__vault__memory_{name}", "input": {}}
        return claudes_reply(call, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    with mock_server(answer) as model:
        env = {"PATH": os.environ["PATH"], "HOME": str(user.root), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        env |= {"ANTHROPIC_BASE_URL": model.removesuffix("/v1"), "ANTHROPIC_API_KEY": "none"}
        env |= {"ENABLE_TOOL_SEARCH": "false"}
        # A host that turned to its default provider would meet a closed port.
        env |= {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}", "NO_PROXY": "127.0.0.1"}

        def claude(*arguments):
            return subprocess.check_output(["claude", *arguments], env=env, cwd=user.root, input=b"", timeout=200)

        claude("mcp", "add", "--transport", "http", "vault", url, "--header", f"Authorization: Bearer {token}")
        said = claude("-p", "Go on.", "--allowedTools", "mcp__vault", "--output-format", "stream-json", "--verbose")
        claude("mcp", "remove", "vault")
    start = next(each for each in map(json.loads, said.splitlines()) if each.get("subtype") == "init")
    return start["mcp_servers"][0]["status"], json.dumps(results)


@pytest.mark.slow
def test_real_claude_code_uses_one_token_and_is_refused_with_another(repo, user, no_model):
    if not shutil.which("claude"):
        pytest.skip("claude is not installed")
    repo.run("store", "Bob drinks coffee.", "--scope", "user:bob")
    ann, bob = (token_for(repo, name, "--scope", f"user:{name}") for name in ("ann", "bob"))
    with serving(repo, own="") as server:
        status, results = run_claude_code(user, server.url, ann)
        assert status == "connected"
        assert "## Fact" in results
        assert "Ann drinks oolong." in results
        assert "coffee" not in results
        assert "Vault-By: agent:ann:http" in repo.git("log", "-1")
        repo.run("token", "revoke", "bob")
        status, results = run_claude_code(user, server.url, bob)
        assert status in ("failed", "needs-auth")
        assert results == "[]"
