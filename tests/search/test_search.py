from datetime import date

import pytest

from support.samples import EXAMPLE, FILLER, REPOSITORY
from vault_indexer import UsageError, Vault
from vault_indexer.errors import NotFound


def test_paraphrased_questions_about_the_example_vault():
    rows = (REPOSITORY / "tests/data/example_questions.tsv").read_text().splitlines()[1:]
    missed = []
    with Vault.open(EXAMPLE) as vault:
        vault.index()
        for question, answers in (row.split("\t") for row in rows):
            found = vault.search(question, limit=3, today=date(2026, 3, 30))
            assert (found.mode, found.degraded) == ("hybrid", None)
            if not any(answer in result.text for result in found.results for answer in answers.split("|")):
                missed.append(question)
    assert len(missed) <= len(rows) // 5, missed


def test_a_stray_keyword_does_not_beat_a_paraphrase(notes):
    notes.write("a.md", f"{FILLER}- The physician prescribed antibiotics.\n")
    notes.write("b.md", "- Ingrid wants me to give a talk.\n")
    assert "antibiotics" in notes.texts("which medicine did my doctor give me", mode="hybrid")[0]


def test_an_id_wins_inside_a_sentence_of_unknown_words(notes):
    notes.write("a.md", "- Something occurred and it was concerning.\n")
    notes.write("b.md", f"{FILLER}- Merged the rounding fix as 4be91c7 after lunch with the whole team.\n")
    assert "4be91c7" in notes.texts("recall whatever happened regarding 4be91c7", mode="hybrid")[0]


def test_a_heading_lends_its_meaning(notes):
    notes.write("a.md", f"## Allergies\n- Latex\n\n## Chores\n{FILLER}")
    assert notes.texts("what gives me a rash or makes me sneeze", mode="hybrid")[0] == "- Latex"


def test_a_heading_is_found_and_then_what_is_under_it(notes):
    notes.write("a.md", f"## Allergies\n- Latex\n\n## Chores\n{FILLER}")
    assert notes.texts("allergies") == ["## Allergies", "- Latex"]


def test_a_question_brings_the_line_after_but_a_lookup_does_not(notes):
    notes.write("a.md", f"{FILLER}- Asked Otto about the glaze price.\n- He says nine euros.\n{FILLER}")
    assert "- He says nine euros." in notes.texts("what is the glaze price", limit=3)
    assert len(notes.texts("glaze")) == 1


@pytest.mark.parametrize(
    "query", ["todo:", "f(x", '"open', "AND", "*", "[1 TO", "a\\", "' OR 1=1 --", "\0", "\udcff", '""']
)
@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_punctuation_is_plain_text(notes, query, mode):
    notes.write("roses.md", "Roses bloom.\n")
    assert notes.paths(f"roses {query}", mode=mode) == ["roses.md"]


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "vector"])
def test_quotes_ask_for_a_phrase(notes, mode):
    notes.write("right.md", "The state of the kiln.\n")
    notes.write("wrong.md", "The kiln of the state.\n")
    assert notes.paths('"state of the kiln"', mode=mode) == notes.paths("“state of” kiln", mode=mode) == ["right.md"]
    assert notes.paths('"kiln state"', mode=mode) == []
    assert len(notes.paths('kiln "no such words"', mode=mode)) == 2


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize(
    "query", ["OPS-731", "@acme/ui", "v4.12.9", "web/app.toml", "C++", "C#", "retry_limit", "9fceb02", "getUserName"]
)
def test_an_identifier_beats_its_parts(notes, query, mode):
    notes.write(
        "right.md",
        "OPS-731 pins @acme/ui 4.12.9 in src/web/app.toml. C++ and C# call getUserName past "
        "retry_limit at 9fceb02d0ae598e95dc970b74767f19372d61af8.\n",
    )
    notes.write(
        "decoy.md",
        "9 days, 12 eggs, 4 hens. 731 ops. Vitamin C. A ui for acme. Limit each retry. An app "
        "for the web, in toml. Get the name of a user.\n",
    )
    assert notes.paths(query, mode=mode)[0] == "right.md"


@pytest.mark.parametrize(
    "text,query",
    [
        ("周五把备份迁到新服务器", "服务器备份"),
        ("猫は台所で寝る", "猫"),
        ("서버를 옮겼다", "서버"),
        ("La cre\u0300me brûlée", "CREME brulee"),
        ("Søren i Łódź", "soren lodz"),
        ("नमस्ते दुनिया", "नमस्ते"),
        ("ฉันชอบกินข้าว", "ข้าว"),
        ("Ｆｕｌｌ Straße", "full strasse"),
        ("Shipped 🚀", "🚀"),
        ("She bought it", "buy"),
    ],
)
def test_other_scripts_and_word_forms(notes, text, query):
    notes.write("right.md", text)
    notes.write("other.md", FILLER)
    assert notes.paths(query) == ["right.md"] and notes.paths(query, mode="hybrid")[0] == "right.md"
    assert notes.search(query).results[0].matches


def test_a_language_can_be_set_for_notes_too_short_to_tell(notes):
    notes.write("a.md", "Zeitung\n")
    assert notes.paths("Zeitungen") == []
    notes.write(".vault/config.toml", '[notes]\nlanguage = "German"\n')
    assert notes.paths("die Zeitungen") == ["a.md"]


def test_an_overlong_line_is_cut_to_a_window_once(notes):
    notes.write("a.md", "hay " * 3000 + "fern " + "hay " * 3000)
    [result] = notes.search("fern").results
    assert result.text[slice(*result.matches[0])] == "fern" and len(result.text) < 1000
    assert len(notes.texts("hay")) == 1


@pytest.mark.parametrize("mode", ["keyword", "hybrid", "vector"])
def test_filters_apply_before_the_cut(notes, mode):
    notes.write(".vault/config.toml", "[search]\ncandidates = 10\n")
    notes.write("memory/2026-01-05.md", "".join(f"- Standup {n}: standup moved.\n" for n in range(50)))
    weak = "After a long talk about lunch the standup was moved again"
    notes.write("memory/2026-03-05.md", f"- {weak}.\n")
    notes.write("memory/rule/a.md", f"---\ntags: [Work/Team]\n---\n{weak}!\n")
    notes.write("notes/[b].md", f"{weak} #fun\n")
    for options, path in [
        ({"since": "2026-03-01"}, "memory/2026-03-05.md"),
        ({"since": "Feb 2026", "until": "2026-03"}, "memory/2026-03-05.md"),
        ({"tag": "work"}, "memory/rule/a.md"),
        ({"tag": ["#FUN"]}, "notes/[b].md"),
        ({"category": "Rule"}, "memory/rule/a.md"),
        ({"path": "./memory/rule/"}, "memory/rule/a.md"),
        ({"path": "*/[b].md"}, "notes/[b].md"),
        ({"source": "docs"}, "notes/[b].md"),
    ]:
        assert notes.paths("standup moved", mode=mode, limit=3, **options) == [path], options


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_a_real_match_in_a_named_period_leads(notes, mode):
    notes.write("memory/2026-01-05.md", "".join(f"- Standup {n}: standup moved.\n" for n in range(400)))
    notes.write("memory/2026-03-05.md", f"{FILLER}- After a long talk about lunch the standup was moved again.\n")
    for query in ("standup moved in March", "standup moved last week"):
        assert "lunch" in notes.texts(query, mode=mode, today=date(2026, 3, 11))[0]


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-30", "9999-12-31"])
def test_a_query_may_name_a_day_at_either_end_of_the_calendar(notes, day):
    notes.write("a.md", "The licence expires on 9999-12-31.\n")
    assert notes.paths(f"licence {day}") == ["a.md"]


def test_a_period_alone_gives_its_entries(notes):
    notes.write("memory/2026-03-01.md", "- Fired the kiln.\n")
    notes.write("memory/2026-03-10.md", "- Paid the rent.\n")
    assert notes.texts("what did I do yesterday?", today=date(2026, 3, 11)) == ["- Paid the rent."]


def test_near_duplicates_do_not_fill_the_list(notes):
    for n in range(12):
        notes.write(f"copy{n}.md", f"Kiln check {n}: kiln is fine.\n")
    notes.write("other.md", "The kiln needs a new thermocouple before winter.\n")
    assert "other.md" in notes.paths("kiln", limit=4)
    notes.write(".vault/config.toml", "[search]\ndiversity = 0\n")
    assert "other.md" not in notes.paths("kiln", limit=4)


def test_recency_breaks_ties_and_decay_spares_undated_notes(notes):
    for name in ("2020-01-01", "2026-03-01", "plain-old-note"):
        notes.write(f"{name}.md", "Fired the kiln.\n")
    assert notes.paths("kiln", today=date(2026, 3, 31))[0] == "2026-03-01.md"
    notes.write(".vault/config.toml", "[search]\nhalf_life_days = 30\ndiversity = 0\n")
    found = {each.path: each for each in notes.search("kiln", today=date(2026, 3, 31), explain=True).results}
    assert found["2026-03-01.md"].score == pytest.approx(-found["2026-03-01.md"].signals["decay"], rel=0.01)
    assert found["2020-01-01.md"].score == 0 and "decay" not in found["plain-old-note.md"].signals


def test_explain_accounts_for_the_whole_score(notes):
    notes.write("2026-03-02.md", FILLER)
    found = notes.search("watering roses in March 2026", mode="hybrid", explain=True)
    assert {"keyword", "file", "vector", "neighbours", "date"} <= found.results[0].signals.keys()
    assert all(sum(r.signals.values()) == pytest.approx(r.score, abs=0.001) for r in found.results)
    assert [r.score for r in found.results] == sorted((r.score for r in found.results), reverse=True)
    assert {"refresh", "embed query", "candidates", "score"} <= found.explain.milliseconds.keys()


@pytest.mark.parametrize(
    "options",
    [
        {"query": " "},
        {"query": "x" * 30000},
        {"limit": 0},
        {"mode": "fuzzy"},
        {"since": "soon"},
        {"since": "01/02/2026"},
        {"since": "2026", "until": "2025"},
        {"source": "web"},
    ],
)
def test_bad_arguments_are_refused(notes, options):
    with pytest.raises(UsageError):
        notes.search(**{"query": "x"} | options)


def test_get_by_path_range_citation_and_id(notes):
    notes.write("memory/fact/a.md", "---\r\nid: 0a1b2c3d\r\n---\r\none\r\ntwo\r\n")
    notes.write("memory/fact/b.md", "---\nid: 0a1b9999\n---\n")
    with notes.open() as vault:
        for target in (
            "memory/fact/a.md:4-5",
            "./memory/fact/a.md#L4-L99",
            f"{notes.root}/memory/fact/a.md:4-",
            "0A1B2:4-5",
        ):
            excerpt = vault.get(target)
            assert (excerpt.path, excerpt.end_line, excerpt.text) == ("memory/fact/a.md", 5, "one\ntwo")
        for target, reason in [("0a1b", "several"), ("memory/fact/a.md:9", "ends at line 5"), ("ffff", "no note has")]:
            with pytest.raises(NotFound, match=reason):
                vault.get(target)


def test_get_reads_only_notes_of_the_vault(notes):
    outside = notes.root.parent / "private"
    outside.mkdir()
    (outside / "diary.md").write_text("diary")
    (notes.root / "link.md").symlink_to(outside / "diary.md")
    (notes.root / "linked").symlink_to(outside)
    notes.write(".env", "diary")
    notes.write(".git/x.md", "diary")
    notes.write("drafts/x.md", "diary")
    notes.write(".vault/config.toml", '[notes]\nexclude = ["drafts/"]\n')
    targets = ["../private/diary.md", str(outside / "diary.md"), "link.md", "linked/diary.md", ".env", ".git/x.md"]
    with notes.open() as vault:
        for target in [*targets, "drafts/x.md", "a\0.md"]:
            with pytest.raises(NotFound):
                vault.get(target)
    assert notes.paths("diary") == []


def test_a_secret_reaches_neither_results_nor_the_index(notes):
    secret = "x7Kq2Vb9LmT4wRz8NcY1" + "pHs6DfJ3gUe5AoW0"
    notes.write("a.md", f"- walrus ghp_{secret}\n")
    with notes.open() as vault:
        assert vault.search("walrus").results[0].text == vault.get("a.md").text == "- walrus [secret]"
    stored = b"".join(path.read_bytes() for path in notes.index_folder.rglob("*") if path.is_file())
    assert secret.lower().encode() not in stored.lower()


@pytest.mark.parametrize("option", [{"path": "shed"}, {"tag": "roof"}, {"tag": "shed"}, {"as_of": "2026-03-01"}])
def test_a_filter_finds_its_entry_behind_a_thousand_better_matches(notes, option):
    notes.write("memory/2026-03-09.md", "".join(f"- Kiln {number}\n" for number in range(1000)))
    wanted = "- Somewhere behind the old tin door there once stood a kiln. #roof"
    notes.write("shed/2026-02-02.md", f"---\ntags: [shed]\n---\n{wanted}\n")
    assert notes.texts("kiln", **option) == [wanted]
