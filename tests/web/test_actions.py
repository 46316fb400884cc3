"""Nothing typed is lost, and an action does what its page showed, once."""

import shutil

import pytest

from support.dashboard import link_in
from support.samples import SECRET, TOKEN
from vault_indexer.edits.drafts import Drafts
from vault_indexer.notes.disputes import write_dispute

NOTE = "# Kiln\n\n- Fire at cone 8.\n- Otto has the key.\n"
EDIT = "/edit?path=a.md"


def test_an_edit_is_merged_with_what_was_written_meanwhile(site, repo):
    repo.write("a.md", "\ufeff" + NOTE.replace("\n", "\r\n"))
    save = site.form(EDIT)
    repo.run("write", "a.md", "Ida has one too.")
    assert "together with" in save(text=NOTE.replace("cone 8", "cone 6"))
    assert repo.read("a.md").startswith("\ufeff# Kiln\r\n\r\n- Fire at cone 6.\r\n") and "Ida" in repo.read("a.md")


@pytest.mark.parametrize("mine", ["cone 6", "cone 9"])
@pytest.mark.parametrize("keep", ["mine", "theirs", "both"])
def test_only_a_real_clash_is_shown_and_the_other_changes_stay(site, repo, keep, mine):
    repo.write("a.md", NOTE)
    save = site.form(EDIT)
    repo.write("a.md", theirs := NOTE.replace("cone 8", "cone 7").replace("Otto", "Ida"))
    page = save(text=NOTE.replace("cone 8", mine))
    assert f"<del>- Fire at cone 7.</del><b>Yours</b><ins>- Fire at {mine}.</ins>" in page
    assert repo.read("a.md") == theirs and "Saved" in save(page, keep=keep).replace("Nothing was changed", "Saved")
    text = repo.read("a.md")
    assert (mine in text, "cone 7" in text) == (keep != "theirs", keep != "mine")
    assert "Ida" in text and "vault:" not in text


@pytest.mark.parametrize(
    "note",
    [
        "- Sweep.\n- Fire at cone 8.\n- Lock up.\n",
        "- Sweep.\n\n- Fire at cone 8.\n\n\n- Lock up.\n",
        "- Fire at cone 8.\n- Glaze at cone 8.\n",
        "# Kiln\nFire at cone 8.\n## Wheel\n",
        "Today:\n- Kiln\n  - Fire at cone 8.\n- Wheel\n",
    ],
)
def test_settling_a_clash_keeps_the_notes_spacing(site, repo, note):
    for keep, cone in (("mine", "6"), ("theirs", "7")):
        repo.write("a.md", note)
        save = site.form(EDIT)
        repo.write("a.md", note.replace("8", "7"))
        save(save(text=note.replace("8", "6")), keep=keep)
        assert repo.read("a.md") == note.replace("8", cone)


def test_keeping_both_items_leaves_a_list_tight(site, repo):
    repo.write("a.md", NOTE)
    save = site.form(EDIT)
    repo.write("a.md", NOTE.replace("8", "7"))
    save(save(text=NOTE.replace("8", "6")), keep="both")
    assert repo.read("a.md") == NOTE.replace("8.", "6.\n- Fire at cone 7.")


def test_keeping_both_values_of_a_key_saves_both(site, repo):
    repo.write("a.md", note := f"---\nvalue: Vim\n---\n{NOTE}")
    save = site.form(EDIT)
    repo.write("a.md", note.replace("Vim", "Emacs"))
    page = save(text=note.replace("Vim", "Zed"))
    assert "holds one value" in page
    save(page, keep="both")
    assert [each["options"] for each in repo.json("conflicts")["results"]] == [["value: Emacs", "value: Zed"]]


@pytest.mark.parametrize("theirs", ["- A.\n- Cone 8.", "- Load.\n- Cone 7."])
def test_a_merged_save_adds_no_final_line_ending(site, repo, theirs):
    repo.write("a.md", "- Load.\n- Cone 8.")
    save = site.form(EDIT)
    repo.write("a.md", theirs)
    page = save(text="- Load.\n- Cone 6.")
    if "Keep mine" in page:
        save(page, keep="mine")
    assert repo.read("a.md") == theirs[:-2] + "6."


def test_a_clash_that_has_changed_is_shown_again(site, repo):
    repo.write("a.md", NOTE)
    save = site.form(EDIT)
    repo.write("a.md", NOTE.replace("cone 8", "cone 7"))
    page = save(text=NOTE.replace("cone 8", "cone 6"))
    repo.write("a.md", NOTE.replace("cone 8", "cone 5"))
    assert "<del>- Fire at cone 5." in save(page, keep="mine") and "cone 5" in repo.read("a.md")


def test_a_note_that_was_moved_during_an_edit_is_saved_where_it_is(site, repo):
    repo.write("a.md", NOTE)
    repo.commit_all()
    save = site.form(EDIT)
    repo.run("mv", "a.md", "studio/kiln.md")
    assert "Saved." in save(text=NOTE + "- Sweep.\n") and repo.read("studio/kiln.md").endswith("- Sweep.\n")


def test_an_edit_of_a_note_that_is_gone_goes_into_no_other(site, repo):
    for path in ("a.md", "b.md"):
        repo.write(path, NOTE)
    repo.commit_all()
    save = site.form(EDIT)
    repo.run("forget", "a.md", "--yes")
    assert "a.md is gone" in save(text="Other words.\n") and repo.read("b.md") == NOTE


def test_the_draft_of_a_deleted_note_is_saved_as_a_note_again_when_asked(site, repo):
    repo.write("studio/a.md", NOTE)
    save = site.form("/edit?path=studio/a.md")
    shutil.rmtree(repo.root / "studio")
    page = save(text=NOTE + "- Sweep.\n")
    assert "Save it as a note again" in page and not (repo.root / "studio").exists()
    assert "Saved" in save(page, again="yes") and repo.read("studio/a.md") == NOTE + "- Sweep.\n"
    assert repo.is_clean and not Drafts(str(repo.root)).all()


def test_a_note_that_is_saved_again_keeps_its_scope_and_replaces_nothing(site, repo):
    repo.write("a.md", text := f"---\nscope: user:ann\n---\n{NOTE}")
    site.form(EDIT)(to="/draft", text=text + "- Sweep.\n")
    repo.run("forget", "a.md", "--yes")
    save = site.form(EDIT)
    page = save()
    assert "scope: user:ann" in page and "Otto" not in page
    repo.write("a.md", "Written since.\n")
    save(page, again="yes")
    assert "Written since." in repo.read("a.md")


@pytest.mark.parametrize("keep", ["mine", "theirs"])
def test_correcting_an_entry_that_has_changed_shows_both_texts(site, repo, keep):
    repo.write("a.md", NOTE)
    save = site.form(link_in(site.get("/?q=cone"), "Correct"))
    repo.write("a.md", "Sweep.\n\n" + NOTE.replace("8.", "7."))
    page = save(text="- Fire at cone 6.")
    assert "<del>- Fire at cone 7.</del><b>Yours</b><ins>- Fire at cone 6.</ins>" in page and "Keep both" not in page
    repo.write("a.md", theirs := repo.read("a.md").replace("7.", "5. <!-- scope: user:ann -->"))
    page = save(page, keep=keep)
    assert "<del>- Fire at cone 5.</del>" in page and repo.read("a.md") == theirs
    save(page, keep=keep)
    assert repo.read("a.md") == theirs.replace("5", "6" if keep == "mine" else "5")
    assert not Drafts(str(repo.root)).all()


def test_correcting_an_entry_that_is_gone_offers_no_other_in_its_place(site, repo):
    repo.write("a.md", note := NOTE.replace("- Otto", "- Fire at cone 9.\n- Otto"))
    save = site.form(link_in(site.get("/?q=8"), "Correct"))
    repo.write("a.md", note.replace("- Fire at cone 8.\n", ""))
    page = save(text="- Fire at cone 6.")
    assert "no longer has that entry" in page and "Keep mine" not in page and Drafts(str(repo.root)).all()


@pytest.mark.parametrize("where", ["device", "vault"])
def test_a_hand_over_is_removed_as_it_was_shown(site, repo, checkout, where):
    repo.run("config", "set", "recall.hand_over", where)
    shop = checkout("shop").root
    with repo.open() as vault:
        vault.conversation("one", shop).hand_over("The cart is half done.")
        vault.conversation("two", shop).hand_over("The till is open.")
        remove = site.form("/projects", "The cart")
        vault.conversation("one", shop).hand_over("The voucher is next.")
        assert "Nothing was done" in remove()
        page = site.form("/projects", "The cart")()
        assert "Removed." in page and "The cart" not in page and "The till" in page
        assert "cart" not in vault.working_in(shop).context().context and repo.is_clean


def test_after_an_upgrade_the_page_says_to_restart_and_keeps_what_was_typed(site, repo, monkeypatch):
    repo.write("a.md", NOTE)
    save = site.form(EDIT)
    monkeypatch.setattr("vault_indexer.__file__", str(repo.root / "a.md"))
    save(to="/draft", text="New words.")
    assert "run `vault dashboard` again" in save(text="New words.") and repo.read("a.md") == NOTE
    assert Drafts(str(repo.root)).all()[0].text == "New words."


def test_a_save_in_one_editor_leaves_anothers_draft(site, repo):
    repo.write("a.md", NOTE)
    first, second = site.form(EDIT), site.form(EDIT)
    first(to="/draft", text=NOTE + "- Much work.\n")
    assert "Saved." in second(text=NOTE.replace("Otto", "Ida"))
    assert "Saved" in site.form(EDIT)() and repo.read("a.md") == NOTE.replace("Otto", "Ida") + "- Much work.\n"


def test_a_draft_keeps_what_was_refused_and_not_what_was_forgotten(site, repo):
    repo.write("a.md", NOTE)
    page = site.form(EDIT)(text=f"{NOTE}- Sweep the floor.\n- {TOKEN}\n")
    assert "vault:allow-secret" in page and "--allow-secret" not in page
    repo.run("forget", "--about", "Otto key", "--yes")
    [draft] = Drafts(str(repo.root)).all()
    assert "Sweep the floor" in site.get(EDIT) and "Otto" not in str(draft) and SECRET in draft.text
    discard = site.form(EDIT)
    question = discard(to="/discard")
    assert "Sweep the floor" in question
    assert "Sweep" in site.get(EDIT)
    discard(question, to="/discard")
    assert "Sweep" not in site.get(EDIT)


def test_an_entry_is_corrected_from_its_hit_although_lines_have_shifted(site, repo):
    repo.write("a.md", "- 09:10 Fire at cone 8. <!-- scope: user:ann -->\n")
    hits = site.get("/?q=cone")
    save = site.form(link_in(hits, "Correct"))
    repo.write("a.md", "- First.\n" + repo.read("a.md"))
    assert '<li class="hit" id="hit">09:10 Fire' in site.get(link_in(hits, "a.md:1"))
    assert "Corrected." in save(text="- 09:10 Fire at cone 6.")
    assert repo.read("a.md") == "- First.\n- 09:10 Fire at cone 6. <!-- scope: user:ann -->\n"
    assert "edited or removed since" in site.get(link_in(hits, "a.md:1"))


def test_correct_keeps_all_that_is_not_the_words(site, repo):
    repo.write("a.md", note := "- Sweep.\n- Fire %%ask Otto%% at cone 8.  \r\n- Lock up.\n")
    site.form(link_in(site.get("/?q=cone"), "Correct"))(text="- Fire at cone 6.")
    assert repo.read("a.md") == note.replace("8", "6")


def test_an_empty_correction_offers_to_forget(site, repo):
    repo.write("a.md", NOTE)
    page = site.form(link_in(site.get("/?q=cone"), "Correct"))(text=" ")
    assert "- Fire at cone 8." in site.get(link_in(page, "forget it"))


@pytest.mark.parametrize("meanwhile", [NOTE, NOTE.replace("- Fire at cone 8.\n", "")])
def test_what_was_typed_for_an_entry_goes_along_to_the_whole_note(site, repo, meanwhile):
    repo.write("a.md", NOTE)
    widen = site.form(link_in(site.get("/?q=cone"), "Correct"))
    repo.write("a.md", meanwhile)
    widen(text="- Fire at cone 6.", whole="yes")
    site.form(EDIT)()
    assert sorted(repo.read("a.md").split("\n")) == sorted(NOTE.replace("8", "6").split("\n"))
    assert not Drafts(str(repo.root)).all()


def test_a_disputed_task_is_marked_and_a_move_settles_its_status(site, repo, vault):
    path = vault.tasks.add("Mend the valve").path
    repo.write(path, f"{repo.read(path)}\n{write_dispute('status: todo', 'status: waiting', is_field=True)}\n")
    assert ">disputed<" in site.get("/board")
    assert ">disputed<" not in site.form("/board")(status="in-progress")
    assert vault.sync.conflicts() == []
    assert repo.read(path).endswith("Mend the valve\n")


def test_a_fact_with_a_value_is_corrected_together_with_it(site, repo):
    repo.run("store", "Pia drinks oolong.", "--entity", "Pia", "--key", "tea", "--value", "oolong")
    page = site.client.get(link_in(site.get("/?q=drinks"), "Correct"), follow_redirects=True).text
    assert "value: oolong" in page
    path = repo.json("lookup", "Pia")["results"][0]["path"]
    site.form(f"/edit?path={path}")(text=repo.read(path).replace("drinks oolong", "drinks sencha"))
    assert repo.json("lookup", "Pia")["results"][0]["value"] is None


def test_forgetting_a_line_leaves_the_proposals_about_its_neighbours(site, repo, vault):
    repo.write("MEMORY.md", "- The kiln is set to cone six.\n- Otto has the key.\n")
    repo.write("memory/2026-03-02.md", "- The kiln was always at cone four.\n")
    old, new = (vault.notes.entries(path)[0].ref for path in ("MEMORY.md", "memory/2026-03-02.md"))
    vault.review.apply([{"kind": "correct", "text": "The kiln is at cone four.", "replaces": [old], "sources": [new]}])
    assert "Forgotten." in site.form(link_in(site.get("/?q=Otto"), "Forget"))()
    assert "Approved." in site.form("/review", "cone four")(verdict="approve")


def test_a_double_click_is_one_action_and_its_undo_takes_back_just_that(site, repo):
    path = repo.json("store", "Mira drinks oolong.")["path"]
    forget = site.form(f"/forget?target={path}")
    first, second = forget(), forget()
    assert "Forgotten." in first and link_in(first, "Undo this") == link_in(second, "Undo this")
    repo.run("log", "Swept the yard")
    undo = site.form(link_in(second, "Undo this"))
    assert "Undone." in undo() and "Undone." in undo()
    assert repo.texts("oolong") and repo.texts("yard") and repo.git("log", "--format=%s").count("Undo") == 1


def test_forgetting_says_that_an_edited_copy_stays(site, repo):
    path = repo.json("store", "Mira drinks oolong.")["path"]
    repo.run("promote")
    repo.write("MEMORY.md", repo.read("MEMORY.md").replace("oolong", "strong oolong"))
    assert "A copy that you edited" in site.get(f"/forget?target={path}")
    assert "stays in MEMORY.md" in site.form(f"/forget?target={path}")()


def test_an_old_card_or_dispute_does_nothing(site, repo):
    task = repo.json("task", "add", "Mend the valve")["id"]
    dispute = "<!-- vault:conflict 5c1e9a07 -->\nA\n\n<!-- vault:or 5c1e9a07 -->\nB\n\n<!-- vault:end 5c1e9a07 -->\n"
    repo.write("a.md", dispute)
    move, resolve = site.form("/board"), site.form("/review")
    repo.run("task", "complete", task)
    repo.write("a.md", dispute.replace("\nB", "\nB, and more"))
    before = repo.files()
    assert "has become done" in move(status="in-progress") and "was edited" in resolve(keep="first")
    assert repo.files() == before
