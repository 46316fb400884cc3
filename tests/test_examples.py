"""The programs under examples/, run with the real libraries against a scripted model."""

import json
import os
import subprocess
import sys

import pytest

from support.agents import kept
from support.models import mock_server
from support.samples import REPOSITORY, TOKEN

pytestmark = pytest.mark.slow
JSON = {"Content-Type": "application/json"}


def run_example(name, repo, messages, replies):
    """Gives what it printed, and the requests that the model got."""
    asked, replies = [], iter(replies)

    def answer(body, _):
        asked.append(body)
        return 200, next(replies), JSON

    own = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "ANTHROPIC_"))}
    with mock_server(answer) as url:
        own |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        own |= {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "none"}
        own |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        argv = [sys.executable, REPOSITORY / "examples" / name, repo.root]
        done = subprocess.run(argv, input=messages, env=own, text=True, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout, asked


def openai_says(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"id": "r", "output": [{"type": "message", "id": text, "role": "assistant", "content": content}]}


def openai_calls(name, **arguments):
    call = {"type": "function_call", "call_id": str(arguments), "name": name, "arguments": json.dumps(arguments)}
    return {"id": "r", "output": [call]}


def test_an_agent_of_the_openai_sdk_remembers_in_a_later_conversation(repo):
    replies = [
        openai_calls("remember", fact="Ines drinks rooibos."),
        openai_calls("remember", fact=f"The key is {TOKEN}"),
        openai_says("Noted."),
        openai_says("The kiln tripped the breaker because its element had shorted."),
    ]
    printed, asked = run_example("openai_agents_sdk.py", repo, "Ines drinks rooibos.\n\nThe kiln is dead.\n", replies)
    assert printed.splitlines()[0] == "Noted."
    assert "Not saved" in asked[2]["input"][-1]["output"]
    assert "Noted." in str(asked[3]["input"])
    assert "Vault-By: agent:assistant" in repo.git("log", "-1")
    assert "- User: The kiln is dead." in kept(repo)

    repo.run("store", "Always answer in French.", "--category", "rule")
    replies = [openai_calls("search_memory", query="what Ines drinks"), openai_says("Un court-circuit.")]
    _, asked = run_example("openai_agents_sdk.py", repo, "Why did the kiln trip the breaker?\n", replies)
    assert "French" in asked[0]["instructions"]
    assert "element had shorted" in asked[0]["input"][0]["content"]
    assert "rooibos" in asked[1]["input"][-1]["output"]


def use_memory(repo, *commands):
    """Gives the result of each command."""
    message = {"id": "m", "type": "message", "role": "assistant", "usage": {"input_tokens": 1, "output_tokens": 1}}
    calls = [{"type": "tool_use", "id": f"t{n}", "name": "memory", "input": each} for n, each in enumerate(commands)]
    replies = [message | {"content": [call], "stop_reason": "tool_use"} for call in calls]
    replies += [message | {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}]
    printed, asked = run_example("anthropic_memory_tool.py", repo, "Go on.\n", replies)
    assert printed == "Done.\n"
    assert asked[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    return [each["messages"][-1]["content"][0] for each in asked[1:]]


def test_each_write_of_anthropics_memory_tool_is_a_commit(repo, no_model):
    results = use_memory(
        repo,
        {"command": "view", "path": "/memories"},
        {"command": "create", "path": "/memories/people/tea.txt", "file_text": "- Ines drinks sencha.\n"},
        {"command": "str_replace", "path": "/memories/people/tea.txt", "old_str": "sencha", "new_str": "rooibos"},
        {"command": "insert", "path": "/memories/people/tea.txt", "insert_line": 1, "insert_text": "- Otto, coffee.\n"},
        {"command": "rename", "old_path": "/memories/people", "new_path": "/memories/friends"},
        {"command": "rename", "old_path": "/memories/friends/tea.txt", "new_path": "/memories/drinks.md"},
        {"command": "create", "path": "/memories/old/plan.md", "file_text": "Sweep.\n"},
        {"command": "delete", "path": "/memories/old"},
        {"command": "view", "path": "/memories/"},
        {"command": "view", "path": "/memories/drinks.md", "view_range": [2, 2]},
    )
    assert [each for each in results if each.get("is_error")] == []
    assert results[-2]["content"].splitlines()[1:] == ["/memories/drinks.md"]
    assert results[-1]["content"] == "     2\t- Otto, coffee."
    assert repo.read("memory/claude/drinks.md").endswith("- Ines drinks rooibos.\n- Otto, coffee.\n")
    assert repo.git("log").count("Vault-By: agent:claude") == 7
    assert repo.is_clean
    assert repo.paths("rooibos") == ["memory/claude/drinks.md"]
    repo.run("undo")
    assert repo.read("memory/claude/old/plan.md") == "Sweep.\n"


def test_anthropics_memory_tool_is_refused_secrets_and_other_notes(repo, no_model):
    repo.write("memory/claude/a.md", "- tea\n- tea\n")
    repo.write("memory/claude/b.md", "- coffee\n")
    repo.write("diary.md", "- private\n")
    repo.commit_all()
    before = repo.files()
    results = use_memory(
        repo,
        {"command": "create", "path": "/memories/key.md", "file_text": TOKEN},
        {"command": "insert", "path": "/memories/a.md", "insert_line": 0, "insert_text": TOKEN},
        {"command": "create", "path": "/memories/a.md", "file_text": "Anew."},
        {"command": "str_replace", "path": "/memories/a.md", "old_str": "tea", "new_str": "milk"},
        {"command": "insert", "path": "/memories/a.md", "insert_line": 9, "insert_text": "milk"},
        {"command": "view", "path": "/memories/../../diary.md"},
        {"command": "view", "path": "/memories/diary.md"},
        {"command": "rename", "old_path": "/memories/a.md", "new_path": "/memories/b.md"},
        {"command": "rename", "old_path": "/memories/a.md", "new_path": "/USER.md"},
        {"command": "delete", "path": "/memories"},
    )
    assert [each for each in results if not each.get("is_error")] == []
    assert "secret" in results[0]["content"]
    assert repo.files() == before
