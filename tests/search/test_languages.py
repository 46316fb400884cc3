import pytest

from support.samples import FILLER
from vault_indexer.index.languages import language_of
from vault_indexer.search import searcher

NOTES = {
    "de.md": "Die Rechnungen für das Dach sind noch nicht bezahlt, und die Haftpflichtversicherung läuft aus.",
    "mixed.md": "We were at the fair, and it was all that we had hoped for.\n\nDie Zeitungen sind noch nicht da.",
    "es.md": "Las informaciones sobre el horno llegaron ayer por la tarde.",
    "tr.md": "Kırmızı ışık yanınca faturaları ödedim.",
    "ru.md": "Мы перенесли важную встречу на пятницу.",
    "ar.md": "موعد الطبيب مع أحمد",
    "zh.md": "周五把备份迁到新服务器",
    "zh2.md": "我们为什么这样做呢，这个是什么",
    "en.md": "Wojciechowski was firing the kilns with Siobhan, as OPS-731 says.",
}


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("die Rechnung", "de.md"),
        ("der Zeitung", "mixed.md"),
        ("Versicherung", "de.md"),
        ("información", "es.md"),
        ("IŞIK", "tr.md"),
        ("fatura", "tr.md"),
        ("важный встреча", "ru.md"),
        ("احمد", "ar.md"),
        ("我们为什么要备份呢", "zh.md"),
        ("fired kiln", "en.md"),
        ("Wojciech", "en.md"),
        ("Siobahn", "en.md"),
    ],
)
def test_keywords_work_in_each_notes_language_with_no_setting(notes, query, path):
    for name, text in NOTES.items():
        notes.write(name, text + "\n")
    assert notes.paths(query) == [path]


def test_a_word_that_is_there_and_a_code_stay_exact(notes):
    notes.write("a.md", "Planer and 4be91c7aa.\n")
    notes.write("b.md", "Planet.\n")
    assert notes.paths("planet") == ["b.md"] and notes.paths("4be91d7aa") == []


def test_a_near_word_is_never_taken_from_hidden_text(notes):
    notes.write("a.md", "- Sertraline <!-- scope: private -->\n")
    assert "sertralin" not in str(notes.search("sertr", scope="work", explain=True).explain.terms)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Gateway restart, cron OK, os.path de-dup, la-2 per host", "english"),
        ("Trip\nLos Angeles, Las Vegas, El Paso\nRunning migrations nightly", "english"),
        ("Ann met Luis de la Cruz at the fair.", "english"),
        ("Nie wiem, czy on jest już w domu, ale to się okaże.", "other"),
        ("Il faut que nous parlions de la maison avec eux.", "french"),
    ],
)
def test_a_notes_language(text, language):
    assert language_of(text) == language


@pytest.mark.slow
def test_the_model_follows_the_notes_language_unless_one_was_chosen(notes):
    notes.write("en.md", FILLER)
    with notes.open() as vault:
        assert vault.status().model.name == "minilm"
        notes.write("zh.md", "- 医生给我开了抗生素。\n- 周五把备份迁到新服务器。\n")
        assert "抗生素" in vault.search("which medicine did the doctor give me").results[0].text
        assert vault.status().model.name == "granite"
        assert not vault.recall("珠穆朗玛峰有多高？").context
        notes.write("more.md", FILLER * 4)
        assert vault.status().model.name == "granite"
    notes.write(".vault/config.toml", '[model]\nname = "minilm"\n')
    with notes.open() as vault:
        assert vault.status().model.name == "minilm"


def test_the_limit_on_wordings_is_named(notes):
    notes.write("a.md", "Fern.\n")
    also = [f"--also=w{n}" for n in range(searcher.MAX_WORDINGS + 1)]
    assert "leave some out" in notes.run("search", "fern", *also, code=2).stderr
