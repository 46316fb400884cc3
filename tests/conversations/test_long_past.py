"""What is done at each search and each turn does not go through all earlier conversations."""

import os
import time
from contextlib import closing

import pytest

from support.agents import kept
from support.transcripts import CLAUDE, claude, jsonl
from vault_indexer.conversations import storage
from vault_indexer.conversations.state import States
from vault_indexer.conversations.taking_in import read_on
from vault_indexer.index.library import Library


def refuse(*_):
    raise AssertionError("this goes through every conversation")


def write_last_week(hosts, name, *prompts):
    hosts.write(name, jsonl(*(claude("user", prompt, days_ago=7) for prompt in prompts)))
    os.utime(hosts.root / name, (time.time() - 7 * 86_400,) * 2)


@pytest.fixture
def library(repo, hosts):
    """It has read one earlier transcript, and has seen that nothing is left of earlier days."""
    write_last_week(hosts, CLAUDE, "Feed the walrus.")
    with closing(Library(str(repo.root))) as opened:
        for _ in range(2):
            read_on(opened)
        yield opened


def test_a_new_transcript_is_read_without_a_look_at_the_earlier_conversations(repo, hosts, library, monkeypatch):
    monkeypatch.setattr(States, "all", refuse)
    monkeypatch.setattr(storage.ConversationFiles, "_names", refuse)
    hosts.write(".claude/projects/-w/s2.jsonl", jsonl(claude("user", "Brush the otter.")))
    read_on(library)
    assert "Brush the otter." in kept(repo)


def test_an_earlier_transcript_that_goes_on_is_read(repo, hosts, library):
    with (hosts.root / CLAUDE).open("a") as file:
        file.write(jsonl(claude("user", "Brush the otter.")))
    read_on(library)
    assert "Brush the otter." in kept(repo)


def test_a_transcript_that_arrives_with_an_old_date_is_read(repo, hosts, library):
    write_last_week(hosts, ".claude/projects/-other/s2.jsonl", "Brush the otter.")
    read_on(library)
    assert "Brush the otter." in kept(repo)


def test_an_earlier_transcript_that_there_was_no_time_for_is_read_later(repo, hosts, library):
    write_last_week(hosts, ".claude/projects/-w/s2.jsonl", "Brush the otter.")
    assert [read_on(library, seconds).waiting for seconds in (-1, -1, 60)] == [1, 1, 0]


def test_other_projects_hand_overs_are_not_read(repo, agent, checkout, monkeypatch):
    agent.later(host="opencode", folder=checkout("other")).turn()
    read, read_note = [], storage.read_note
    monkeypatch.setattr(storage, "read_note", lambda file: read.append(file.parent.name) or read_note(file))
    agent.later("s3", host="opencode").turn()
    agent.later("s4", host="opencode").start()
    assert [name.startswith("other") for name in set(read)] == [False]
