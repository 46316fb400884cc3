import pytest

from support.agents import ASKED, CAUSE, WHY, kept
from support.samples import TOKEN
from vault_indexer.errors import SwitchedOff, UsageError


def talk(vault, id="1", prompt=ASKED, reply=CAUSE, folder=None):
    with vault.chat(id, folder) as chat:
        given = chat.prompt(prompt)
        chat.reply(reply)
    return given


def test_a_later_chat_is_given_what_was_said_and_the_same_one_only_after_a_compaction(repo, vault):
    talk(vault, reply=f"{CAUSE} The key is {TOKEN}")
    assert TOKEN not in kept(repo)
    assert "tax lookup" in vault.chat("2").prompt(WHY)
    same = vault.chat("1")
    assert "tax lookup" not in same.prompt(WHY)
    same.compacted()
    assert "tax lookup" in same.prompt(WHY)


def test_the_opening_is_whole_each_time_and_names_no_tool(vault):
    talk(vault, prompt="Remember that the shed is blue.", reply="I will.")
    assert vault.search("shed", mode="keyword", source="memory").results
    chat = vault.chat("2")
    assert "shed is blue" in (opening := chat.opening())
    assert chat.opening() == opening
    assert "memory_store" not in opening


def test_a_chat_stays_in_its_project(vault, checkout):
    shop = checkout("shop").root
    talk(vault.in_project(str(shop)))
    assert "tax lookup" in vault.chat("2", shop).opening()
    assert "tax lookup" in vault.in_project("shop").chat("3").prompt(WHY)
    assert "tax lookup" not in vault.chat("4").prompt(WHY)
    assert "tax lookup" not in vault.chat("5", checkout("blog").root).prompt(WHY)
    vault.projects.off(shop)
    with pytest.raises(SwitchedOff):
        vault.chat("6", shop)


def test_two_users_with_one_id_get_nothing_of_each_other(repo, vault, checkout):
    shop = checkout("shop").root
    ann, bob = vault.seen_by("user:ann"), vault.seen_by("user:bob")
    talk(ann, prompt="Remember that my locker is in Lund.", folder=shop)
    talk(bob, prompt="Hello", reply="The glaze is mixed.", folder=shop)
    anns, bobs = (each.chat("2", shop).opening() for each in (ann, bob))
    assert "Lund" in anns
    assert "tax lookup" in anns
    assert "glaze" in bobs
    assert "Lund" not in bobs
    assert "tax lookup" not in bobs
    assert "User:" not in kept(repo)


def test_off_the_record_is_not_kept(repo, vault):
    talk(vault, prompt="<private>I may resign.</private>", reply="Then resign.")
    assert "resign" not in kept(repo)


@pytest.mark.parametrize(("by", "id"), [("../up", "1"), (".hidden", "1"), ("bot:", "1"), ("bot", "")])
def test_a_chat_needs_an_id_and_a_plain_name(vault, by, id):
    with pytest.raises(UsageError):
        vault.acting_as(by).chat(id)
