"""Which memory a folder gets, with no set-up and by choice."""

import json
import os
import shlex
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest

from support.folder import Folder
from support.git import sync
from vault_indexer import Vault, places
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.tools import call_tool, call_tool_in
from vault_indexer.errors import NotFound
from vault_indexer.projects.origins import remote_at

pytestmark = pytest.mark.usefixtures("no_model")


def say(vault, folder, word):
    vault.working_in(folder.root).log(f"Deploy {word}")


def seen(vault, folder):
    hits = vault.working_in(folder.root).search("deploy", 50).results
    return sorted(hit.text.partition(" <!--")[0].split()[-1] for hit in hits)


def clone(source, name, remote):
    source.git("clone", "-q", ".", f"../{name}")
    (folder := Folder(source.root.with_name(name))).git("remote", "set-url", "origin", remote)
    return folder


def hook(repo, event, folder, session="s", **fields):
    sent = {"hook_event_name": event, "session_id": session, "cwd": str(folder.root), **fields}
    return repo.run("hook", "claude-code", stdin=json.dumps(sent)).stdout


def findings(repo):
    checks = repo.json("doctor")["checks"]
    return [each for each in checks if each["name"] == "projects" and each["status"] != "ok"]


@pytest.mark.parametrize(
    "by_ssh, by_https",
    [
        ("git@example.org:Acme/Shop.git", "https://ann:pw@www.example.org/acme/shop/"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "https://github.com/acme/shop.git?x=1"),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "https://acme@dev.azure.com/acme/web/_git/shop"),
        ("ssh://git@git.example.org:7999/web/shop.git", "https://git.example.org/scm/web/shop.git"),
    ],
)
def test_one_remote_by_ssh_and_by_https_is_one_project(by_ssh, by_https):
    assert remote_at(by_ssh) == remote_at(by_https) is not None


@pytest.mark.parametrize("other", ["git@example.org:globex/backend/api.git", "git@example.com:acme/backend/api.git"])
def test_remotes_differ_by_host_and_whole_path_whatever_the_first_commit(vault, checkout, other):
    acme = checkout("acme", "git@example.org:acme/backend/api.git")
    globex = clone(acme, "globex", other)
    for folder in (acme, globex):
        vault.working_in(folder.root).facts.store(entity="deploy", key="target", value=folder.root.name)
    assert [each.value for each in vault.working_in(acme.root).facts.lookup("deploy")] == ["acme"]


def test_a_renamed_remote_keeps_its_memory_and_its_timelines_on_every_device(devices, checkout):
    one, other = devices
    shop = checkout("shop", "git@example.org:me/shop.git")
    with one.open() as vault:
        say(vault, shop, "before")
        vault.working_in(shop.root).facts.store(entity="site", key="host", value="new", source_date="2026-03-01")
        shop.git("remote", "rename", "origin", "hub")
        shop.git("remote", "set-url", "hub", "git@example.org:acme/store.git")
        vault.working_in(shop.root).facts.store(entity="site", key="host", value="old", source_date="2025-03-01")
        assert [each.value for each in vault.working_in(shop.root).facts.lookup("site")] == ["new"]
        assert [(each.name, each.folders) for each in vault.projects.list()] == [("acme/store", [str(shop.root)])]
    for device in devices:
        sync(device)
    with other.open() as vault:
        assert seen(vault, clone(shop, "fresh", "https://example.org/acme/store")) == ["before"]


def test_a_starters_next_clone_gets_nothing_of_the_last_one(vault, checkout):
    starter, clients = checkout("starter"), []
    for name in ("bakery", "dentist"):
        clients.append(client := clone(starter, name, "git@example.org:kits/starter.git"))
        say(vault, client, f"{name}1")
        client.git("remote", "set-url", "origin", f"git@example.org:{name}/site.git")
        say(vault, client, f"{name}2")
    assert [seen(vault, each) for each in clients] == [["bakery1", "bakery2"], ["dentist1", "dentist2"]]


def test_two_projects_with_memory_stay_apart_until_the_user_joins_them(repo, checkout):
    shop, draft = checkout("shop", "git@example.org:me/shop.git"), checkout("draft")
    with repo.open() as vault:
        say(vault, shop, "shop")
        say(vault, draft, "draft")
        draft.git("remote", "add", "origin", "https://example.org/me/shop")
        assert (seen(vault, shop), seen(vault, draft)) == (["shop"], ["draft"])
    [finding] = findings(repo)
    repo.run(*shlex.split(finding["fix"])[1:])
    with repo.open() as vault:
        assert seen(vault, shop) == seen(vault, draft) == ["draft", "shop"]
    assert not findings(repo)


def test_a_folder_keeps_its_memory_when_it_is_renamed_and_gains_git(vault, tmp_path):
    say(vault, Folder(tmp_path / "thesis"), "xelatex")
    assert seen(vault, Folder(tmp_path / "other/thesis")) == []
    moved = Folder((tmp_path / "thesis").rename(tmp_path / "book"))
    assert seen(vault, moved) == ["xelatex"]
    moved.git("init", "-q")
    moved.commit_all()
    assert seen(vault, moved) == ["xelatex"]
    assert seen(vault, Folder(tmp_path / "thesis")) == []


def test_a_place_where_people_happen_to_be_is_no_project(repo, vault, user):
    user.git("init", "-q")
    for folder in (repo.root / "memory", user.root, user.root / "Downloads", user.root / "Documents", "/", "/tmp"):
        assert vault.projects.at(folder).project is None, folder
    assert vault.projects.at(user.root / "Documents/thesis").project.startswith("thesis@")


@pytest.mark.parametrize("agent", ["claude-desktop", "openclaw:main"])
def test_a_host_with_no_working_folder_has_no_project(vault, checkout, agent):
    stored = call_tool_in(vault, str(checkout("shop").root), agent, Policy(), "memory_store", {"text": "Likes tea"})
    assert stored["project"] is None


@pytest.mark.slow
def test_a_conversation_keeps_the_project_that_it_began_in(repo, checkout):
    shop, birds = checkout("shop"), checkout("birds")
    hook(repo, "UserPromptSubmit", shop, prompt="Round the refunds.")
    hook(repo, "Stop", birds, last_assistant_message="Rounded the refunds.")
    assert "Rounded" in hook(repo, "SessionStart", shop, "next")
    assert "Rounded" not in hook(repo, "SessionStart", birds, "another")


def test_a_submodule_reads_its_superprojects_memory_and_writes_its_own(vault, checkout):
    shop, library = checkout("shop"), checkout("library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "parts/lib")
    say(vault, shop, "shop")
    say(vault, inner := Folder(shop.root / "parts/lib"), "lib")
    assert [seen(vault, each) for each in (inner, shop, library)] == [["lib", "shop"], ["shop"], ["lib"]]


def test_a_folder_of_repositories_reads_theirs_and_files_under_one(vault, checkout):
    api, web = checkout("acme/api"), checkout("acme/web")
    say(vault, checkout("birds"), "birds")
    above = vault.working_in(api.root.parent)
    call_tool(above, Policy(), "memory_log", {"text": "Deploy api", "project": "api"})
    assert [seen(vault, each) for each in (api, web, Folder(api.root.parent))] == [["api"], [], ["api"]]
    assert "(for api)" in above.context().context


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder another owner")
def test_a_checkout_of_another_owner_gets_its_memory(vault, checkout):
    say(vault, shop := checkout("shop", "git@example.org:me/shop.git"), "ship")
    mounted = Folder(shutil.copytree(shop.root, shop.root.with_name("workspace")))
    subprocess.run(["chown", "-R", "1234", mounted.root], check=True)
    assert seen(vault, mounted) == ["ship"]


def test_a_failure_of_git_is_not_taken_for_a_new_remote(vault, checkout):
    say(vault, shop := checkout("shop", "git@example.org:me/shop.git"), "ship")
    mark = vault.projects.at(shop.root).project
    shop.write(".git/config", shop.read(".git/config") + "[broken")
    assert vault.projects.at(shop.root).project == mark


def test_set_splits_a_package_or_a_clone_and_joins_a_fork(vault, checkout):
    mono = checkout("mono", "git@example.org:me/mono.git")
    web, twin = Folder(mono.root / "web"), clone(mono, "twin", "git@example.org:me/mono.git")
    fork = clone(mono, "fork", "git@example.org:you/mono.git")
    say(vault, mono, "mono")
    say(vault, fork, "fork")
    assert vault.projects.set(web.root, "Store Front").left.startswith("me/mono@")
    vault.projects.set(twin.root, "client")
    vault.projects.set(fork.root, "me/mono")
    say(vault, Folder(web.root / "deep"), "web")
    assert [seen(vault, each) for each in (web, twin, mono, fork)] == [["web"], [], *[["fork", "mono"]] * 2]
    mono.git("worktree", "add", "-q", "../tree")
    assert seen(vault, Folder(mono.root.with_name("tree") / "web")) == ["web"]
    vault.projects.unset(twin.root)
    assert seen(vault, twin) == ["fork", "mono"]


def test_naming_a_project_keeps_its_memory(vault, checkout):
    say(vault, shop := checkout("shop"), "ship")
    assert vault.projects.set(shop.root, "storefront").left is None
    assert seen(vault, shop) == ["ship"]
    with pytest.raises(NotFound, match="not a folder"):
        vault.projects.set(shop.root / "missing", "x")


@pytest.mark.slow
def test_a_folder_that_is_off_gives_nothing_and_leaves_no_trace(repo, checkout, home, monkeypatch):
    client = checkout("client", "git@example.org:hush/merger.git")
    client.git("worktree", "add", "-q", "../tree")
    repo.run("store", "Always water the ferns first.", "--category", "rule")
    repo.run("projects", "off", client.root)
    renamed = Folder(client.root.rename(client.root.with_name("renamed")))
    renamed.git("worktree", "repair", str(renamed.root.with_name("tree")))
    for folder in (Folder(renamed.root / "src"), Folder(renamed.root.with_name("tree"))):
        assert hook(repo, "SessionStart", folder) == ""
        assert hook(repo, "UserPromptSubmit", folder, prompt="Remember that the merger needs ferns.") == ""
        hook(repo, "Stop", folder, last_assistant_message="The merger is noted.")
        hook(repo, "SessionEnd", folder)
        monkeypatch.chdir(folder.root)
        answer = json.loads(repo.run("tool", "memory_store", stdin='{"text": "The merger is in May"}').stdout)
        assert "switched memory off" in answer["error"]
    written = [file.read_bytes() for top in (home, repo.root) for file in top.rglob("*") if file.is_file()]
    assert not any(b"merger" in data for data in written)


def test_memory_can_be_on_only_in_some_folders(repo, checkout):
    shop, birds = checkout("shop"), checkout("birds")
    repo.run("store", "Always water the ferns first.", "--category", "rule")
    repo.run("projects", "only", shop.root)
    assert ["ferns" in hook(repo, "SessionStart", each, each.root.name) for each in (shop, birds)] == [True, False]
    assert repo.json("projects") == {"results": [], "off": ["/"], "on": [str(shop.root)]}
    repo.run("projects", "on", "/")
    assert "ferns" in hook(repo, "SessionStart", birds, "again")


def test_status_says_which_project_this_is_and_why(repo, checkout, monkeypatch):
    monkeypatch.chdir(checkout("shop", "https://ann:pw@example.org/acme/shop").root)
    assert "since its remote is example.org/acme/shop" in repo.run("status").stdout


def test_what_format_2_filed_keeps_its_project_and_a_wrong_join_can_be_split(repo, checkout):
    starter = checkout("starter")
    id = starter.git("rev-parse", "HEAD")[:8]
    bakery, dentist, new = (
        clone(starter, name, f"git@example.org:{name}/site") for name in ("bakery", "dentist", "new")
    )
    lines = "".join(f"- Deploy {name} <!-- project: {name}/site@{id} -->\n" for name in ("bakery", "dentist"))
    repo.write("memory/2026-03-02.md", lines)
    with repo.open() as vault:
        say(vault, bakery, "later")
        assert [seen(vault, each) for each in (dentist, new)] == [["bakery", "dentist"], []]
        assert seen(vault, bakery) == ["bakery", "dentist", "later"]
    assert repo.read("memory/2026-03-02.md") == lines
    [finding] = findings(repo)
    repo.run(*shlex.split(finding["fix"])[1:])
    with repo.open() as vault:
        assert [seen(vault, each) for each in (bakery, dentist)] == [["bakery", "later"], ["dentist"]]


def seen_by_release_0_2_0(folder, name, id):
    """That release kept this file for each checkout."""
    key, stamp = places.vault_key(str(folder.root / ".git")), (folder.root / ".git/config").stat().st_mtime_ns
    Folder(Path(places.user_state_folder(), "checkouts")).write(key, json.dumps([[stamp, 0], name, [id, key[:8]]]))


@pytest.mark.parametrize("name", ["bakery/site", "bakery"])
@pytest.mark.parametrize("was_seen", [True, False])
def test_a_starters_clone_does_not_keep_what_format_2_filed_for_another(repo, checkout, name, was_seen):
    starter = checkout("starter")
    id = starter.git("rev-parse", "HEAD")[:8]
    bakery, dentist = (clone(starter, each, f"git@example.org:{each}/site") for each in ("bakery", "dentist"))
    repo.write("memory/2026-03-02.md", f"- Deploy bakery <!-- project: {name}@{id} -->\n")
    if name == "bakery":
        bakery.git("remote", "remove", "origin")
    if was_seen:
        seen_by_release_0_2_0(bakery, name, id)
    else:
        with repo.open() as vault:
            assert seen(vault, dentist) == seen(vault, bakery) == ["bakery"]
        [finding] = findings(repo)
        repo.run(*shlex.split(finding["fix"])[1:])
    with repo.open() as vault:
        assert [seen(vault, each) for each in (dentist, bakery)] == [[], ["bakery"]]
    assert not findings(repo)


def test_what_format_2_filed_outlasts_an_amend_and_a_new_remote_but_not_a_new_repository(repo, checkout):
    folders = shop, birds, draft = checkout("shop"), checkout("birds", "git@example.org:me/finch"), checkout("draft")
    ids = {each.root.name: each.git("rev-parse", "HEAD")[:8] for each in folders}
    repo.write("memory/2026-03-02.md", "".join(f"- Deploy {n} <!-- project: {n}@{id} -->\n" for n, id in ids.items()))
    for folder, name in zip(folders, ("shop", "me/finch", "draft"), strict=True):
        seen_by_release_0_2_0(folder, name, ids[folder.root.name])
    shop.git("commit", "-q", "--amend", "--allow-empty", "-m", "Begin")
    shutil.rmtree(draft.root)
    with repo.open() as vault:
        assert [seen(vault, each) for each in (shop, birds, checkout("draft", commits=0))] == [["shop"], ["birds"], []]


def test_a_fresh_clone_is_told_where_its_remotes_memory_went(repo, checkout, monkeypatch):
    shop = checkout("shop", "git@example.org:acme/shop")
    with repo.open() as vault:
        say(vault, shop, "ship")
        shop.git("remote", "set-url", "origin", "git@example.org:me/shop")
        fresh = clone(shop, "fresh", "git@example.org:acme/shop")
        assert seen(vault, fresh) == []
    [finding] = findings(repo)
    monkeypatch.chdir(fresh.root)
    assert finding["fix"] in repo.run("status").stdout
    repo.run(*shlex.split(finding["fix"])[1:])
    with repo.open() as vault:
        assert seen(vault, fresh) == ["ship"]
    assert not findings(repo)


def test_a_fresh_clone_has_the_memory_of_a_clone_that_stayed_with_the_remote(vault, checkout):
    say(vault, stays := checkout("stays", "git@example.org:acme/shop"), "ship")
    say(vault, leaves := clone(stays, "leaves", "git@example.org:acme/shop"), "tag")
    leaves.git("remote", "set-url", "origin", "git@example.org:me/shop")
    say(vault, leaves, "fork")
    assert seen(vault, clone(stays, "fresh", "git@example.org:acme/shop")) == ["ship", "tag"]


def test_off_reaches_through_submodules_and_worktrees(vault, checkout):
    shop, library = checkout("shop"), checkout("library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "lib")
    shop.commit_all()
    shop.git("worktree", "add", "-q", "../tree")
    tree = Folder(shop.root.with_name("tree"))
    tree.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init")
    Folder(shop.root / "lib").git("worktree", "add", "-q", "../../libtree")
    for off in (shop.root, shop.root / "lib"):
        vault.projects.off(off)
        assert all(vault.projects.at(each).is_off for each in (tree.root / "lib", tree.root.with_name("libtree")))
        vault.projects.on(off)
    vault.projects.off(shop.root)
    assert not vault.projects.on(tree.root).is_off
    assert vault.projects.at(shop.root).is_off


def test_a_worktree_in_a_folder_that_is_off_is_off_although_its_repository_is_on(vault, checkout):
    shop = checkout("shop")
    for name in ("clients/tree", "tree"):
        shop.git("worktree", "add", "-q", "--detach", f"../{name}")
    vault.projects.only(shop.root)
    vault.projects.off(shop.root.with_name("clients"))
    assert [vault.projects.at(shop.root.parent / each).is_off for each in ("clients/tree", "tree")] == [True, False]


def test_a_renamed_folder_is_off_for_every_vault_whatever_is_chosen_for_its_old_path(vault, tmp_path):
    vault.projects.off(old := Folder(tmp_path / "work/client").root)
    renamed = old.rename(old.with_name("renamed"))
    with Vault.open(Folder(tmp_path / "second").root) as second:
        assert second.projects.at(renamed).is_off
    assert vault.projects.at(Folder(old).root).is_off
    assert not vault.projects.on(old).is_off
    assert vault.projects.at(renamed).is_off
    assert not vault.projects.on(renamed).is_off
    assert vault.projects.switches() == {}


@pytest.mark.parametrize("is_set", [False, True])
@pytest.mark.parametrize("new_path", ["work/book", "archive/2025/thesis"])
def test_a_new_folder_gets_nothing_of_the_one_that_had_its_path(vault, tmp_path, is_set, new_path):
    old = Folder(tmp_path / "work/thesis")
    if is_set:
        vault.projects.set(old.root, "first")
    say(vault, old, "old")
    moved = Folder(old.root.rename(Folder(tmp_path / new_path).root))
    say(vault, new := Folder(old.root), "new")
    assert [seen(vault, each) for each in (new, moved)] == [["new"], ["old"]]
    vault.projects.set(new.root, "second")
    assert [seen(vault, each) for each in (new, moved)] == [["new"], ["old"]]
    vault.projects.set(moved.root, "third")
    assert seen(vault, new) == ["new"]


@pytest.mark.parametrize("is_set", [False, True])
def test_a_folder_that_is_restored_in_its_place_keeps_its_memory(vault, tmp_path, is_set):
    thesis = Folder(tmp_path / "work/thesis")
    if is_set:
        vault.projects.set(thesis.root, "first")
    say(vault, thesis, "xelatex")
    thesis.root.rmdir()
    assert seen(vault, Folder(thesis.root)) == ["xelatex"]


def test_a_plain_folder_reads_those_above_and_below_it_and_not_those_beside_it(vault, tmp_path):
    folders = [Folder(tmp_path / "thesis" / each) for each in ("", "parts/one", "parts/two")]
    for folder in folders:
        say(vault, folder, folder.root.name)
    assert [seen(vault, each) for each in folders] == [["one", "thesis", "two"], ["one", "thesis"], ["thesis", "two"]]


def test_unset_says_how_to_bring_the_memory_that_stays_behind(repo, checkout):
    repo.run("projects", "set", (shop := checkout("shop")).root, "storefront")
    repo.run("log", "Deploy ship", "--project", shop.root)
    repo.run(*shlex.split(repo.run("projects", "unset", shop.root).stdout.split("`")[1])[1:])
    with repo.open() as vault:
        assert seen(vault, shop) == ["ship"]


@pytest.mark.parametrize("name", ["./two", "two", "../acme/two"])
def test_a_tool_names_a_project_by_a_folder_relative_to_the_agents(vault, checkout, name):
    two = checkout("acme/two", "git@example.org:acme/billing")
    call_tool_in(vault, str(two.root.parent), None, Policy(), "memory_log", {"text": "Deploy two", "project": name})
    assert [seen(vault, each) for each in (two, checkout("acme/one"))] == [["two"], []]


def test_a_deleted_working_folder_keeps_its_project_and_stays_off(repo, checkout, monkeypatch):
    gone = Folder((shop := checkout("shop")).root / "build").root
    monkeypatch.chdir(gone)
    monkeypatch.setenv("PWD", str(gone))
    gone.rmdir()
    assert "shop@" in repo.run("status").stdout
    assert "has been deleted" in repo.run("projects", "off", ".", code=1).stderr
    repo.run("projects", "off", shop.root)
    assert "switched memory off" in repo.run("tool", "memory_store", stdin='{"text": "Likes tea"}').stdout


def test_the_task_list_shows_an_agent_only_its_projects_tasks_and_keeps_all(repo, checkout):
    shop, birds = checkout("shop"), checkout("birds")
    for title, project in (("Refunds", shop.root), ("Finches", birds.root), ("Taxes", "none")):
        repo.run("task", "add", title, "--project", project)
    repo.run("task", "render")
    with repo.open() as vault:
        say(vault, shop, "ship")
        shown = vault.working_in(shop.root).get("ACTIVE-TASKS.md").text
    assert [each in shown for each in ("Refunds", "Finches", "Taxes")] == [True, False, True]
    assert "Finches" in repo.read("ACTIVE-TASKS.md")


@pytest.mark.parametrize("is_kept", [True, False])
def test_moving_all_of_a_project_takes_its_conversations_along(repo, checkout, user, is_kept):
    shop, store = checkout("shop"), checkout("store")
    if is_kept:
        repo.run("config", "set", "transcripts.hosts", "claude-code")
    hook(repo, "UserPromptSubmit", shop, prompt="Round the refunds.")
    hook(repo, "Stop", shop, last_assistant_message="Rounded the refunds.")
    repo.run("projects", "move", "--from", shop.root, "--to", store.root)
    with repo.open() as vault:
        readers = [vault.working_in(each.root) for each in (shop, store)]
        assert ["Rounded" in each.context().context for each in readers] == [False, True]
        assert [bool(each.search("refunds").results) for each in readers] == [False, is_kept]


def test_a_heading_that_a_project_adds_to_the_days_log_is_that_projects(vault, checkout):
    log = f"memory/{date.today()}.md"
    vault.working_in(checkout("shop").root).write(log, "Talks began.", heading="Acme insolvency")
    vault.write(log, "Watered the ferns.")
    birds = vault.working_in(checkout("birds").root)
    assert not birds.search("talks").results
    assert "Acme" not in "".join(hit.text for hit in birds.search("Acme insolvency").results)
    assert birds.search("ferns").results
