"""What a release promises: its names, its stored data, and docs that are true."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support import surface
from support.folder import Folder
from support.samples import EXAMPLE, REPOSITORY, TOKEN
from vault_indexer import Vault, places
from vault_indexer.cli import run
from vault_indexer.conversations.forgotten import Forgettings
from vault_indexer.edits.drafts import Drafts
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.sidecar import control
from vault_indexer.system import working_copy
from vault_indexer.tokens import Grant, grant_for

REGENERATE = bool(os.environ.get("VAULT_REGENERATE"))
SURFACE = REPOSITORY / "tests/data/surface.txt"
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
OTHER_DEVICE = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"

ON_EACH_KIND = ";".join(
    f"{kind} add A {'--steps a' * (kind == 'procedure')}; {kind} update A --note b; {kind} list; {kind} show A"
    for kind in ("task", "goal", "issue", "contact", "procedure", "credential")
)
# Every command that has --json, in an order in which each has something to say.
TOUR = f"""
init; index; status; search medicine --explain; get MEMORY.md; lookup Noor; show de44d285; list; categories; stats
store "Noor drinks oolong in the morning."; log Fired; update 9303e653 --importance 1; confirm 9303e653; edit USER.md
link add 9303e653 93465cc6; link list 9303e653; graph get 9303e653; graph path 9303e653 93465cc6
link remove 9303e653 93465cc6; mv docs/billing-runbook.md docs/billing.md; forget 1bcff15e --yes; undo
scope promote 93465cc6 --to trips; scope list; scope stats; scope prune trips --yes
checkpoint save a; checkpoint list; checkpoint restore a; history; provenance 9bd35456
write memory/a.md Text; browse memory; log Shipped --project ../shop; projects
projects set ../shop store; projects unset ../shop; projects off ../shop; projects on ../shop; projects only ../shop
projects on /; projects split 1a2b3c4d; projects move --from shop --to none
token add ann --scope user:ann; token; token list; token revoke ann
recall "what does Noor drink"; context; tool; connect codex; config; config show; config get search.limit
config set search.limit 5; config unset search.limit; record kinds
{ON_EACH_KIND}
task stale --days 0; task render; task import; task complete A; contact import; contact show Shop
contact suggest-merges; contact merge "Otto Lind" "O. Lind"; procedure succeeded "Fire a glaze load"
procedure failed A; credential migrate; credential set A; credential get A; credential revisions A
credential restore A 1; credential device key; credential device add {OTHER_DEVICE}; credential device list
credential device remove {OTHER_DEVICE}; credential remove A --yes
crystallize; proposals list; proposals show PROPOSAL; proposals approve PROPOSAL; skills list
procedure update "Fire a glaze load" --note c; skills audit; skills remove fire-a-glaze-load
duplicates; maintain --dry-run; maintain --status; {";".join(MAINTENANCE_STEPS)}; proposals reject --all
export --out ../out.jsonl; import ../in.jsonl; remote ../remote.git; sync; clone ../remote.git ../second
conflicts; conflicts list; conflicts resolve 5c1e9a07 --keep both; git-hooks install; git-hooks uninstall
backup ../backup; restore ../backup ../third; doctor; sidecar start; sidecar status; sidecar logs; sidecar stop; clean
"""
# These run for long, or touch the system's services. Their own tests read their fields.
NOT_TOURED = {"dashboard", "benchmark", "sidecar install", "sidecar uninstall"}


@pytest.fixture
def at_home(notes, tmp_path, monkeypatch):
    """In a copy of the example vault, with a home of its own and a remote at example.org."""
    shutil.copytree(EXAMPLE, notes.root, dirs_exist_ok=True)
    Folder(tmp_path / "remote.git").git("init", "--bare", "-q")
    notes.git("config", "--global", f"url.{tmp_path}/remote.git.insteadOf", "git@example.org:me/notes.git")
    monkeypatch.setenv("HOME", str(Folder(tmp_path / "user").root))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.chdir(notes.root)
    yield notes
    control.stop(str(notes.root))


def toured_fields(notes, capsys, monkeypatch):
    shutil.copytree(REPOSITORY / "examples/records", notes.root, dirs_exist_ok=True)
    notes.write("CONTACTS.md", "## Shop\n- O. Lind | otto@example.org\n")
    notes.write("memory/fact/again.md", "Otto Lind delivers glaze on Fridays.\n")
    notes.write(
        "a.md", "<!-- vault:conflict 5c1e9a07 -->\na\n<!-- vault:or 5c1e9a07 -->\nb\n<!-- vault:end 5c1e9a07 -->\n"
    )
    notes.write("memory/fact/gone.md", '---\norigin: extract\nderived_from: ["USER.md#L1@00000000"]\n---\nLost.\n')
    notes.write("two.md", "- a <!-- project: a/site@1a2b3c4d -->\n- b <!-- project: b/site@1a2b3c4d -->\n")
    notes.write("../in.jsonl", '{"text": "New."}\n{}\n')
    monkeypatch.setenv("VISUAL", "true")
    Folder(notes.root.parent / "shop").git("init", "-q")
    known = {each.command_path[6:] for each in surface.commands() if "as_json" in (p.name for p in each.command.params)}
    fields, toured, proposal = set(), set(), ""
    for line in filter(str.strip, re.split("[;\n]", TOUR)):
        words = shlex.split(line.replace("PROPOSAL", proposal))
        if words == ["credential", "migrate"]:
            notes.write("key.md", f"{TOKEN}\n")
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a value")))
        run([*words, "--json"])
        printed = json.loads(capsys.readouterr().out)
        assert not printed.get("error"), (line, printed)
        proposal = printed["results"][0]["id"] if words == ["proposals", "list"] else proposal
        toured.add(name := max((each for each in known if each.split() == words[: len(each.split())]), key=len))
        fields |= {f"json {name} {field}" for field in surface.json_fields(printed)}
    assert known - toured == NOT_TOURED
    return fields


def test_no_command_option_json_field_tool_setting_or_api_name_disappears(at_home, capsys, monkeypatch):
    now = set(surface.names()) | toured_fields(at_home, capsys, monkeypatch)
    promised = {
        f"{kind} {name}"
        for line in SURFACE.read_text().splitlines()
        for kind, _, names in [line.partition(" | ")]
        for name in names.split()
    }
    if REGENERATE:
        grouped = {}
        for line in sorted(promised := promised | now):
            grouped.setdefault(line.rpartition(" ")[0], []).append(line.rpartition(" ")[2])
        SURFACE.write_text("".join(f"{kind} | {' '.join(names)}\n" for kind, names in grouped.items()))
    assert sorted(promised - now) == [], "these were promised"
    assert sorted(now - promised) == [], "these are new; run this test with VAULT_REGENERATE=1"


@pytest.mark.parametrize(
    ("name", "generate"),
    [("commands", surface.command_reference), ("config", surface.config_reference), ("api", surface.api_reference)],
)
def test_the_references_are_current(name, generate):
    page = REPOSITORY / f"docs/reference/{name}.md"
    if REGENERATE:
        page.write_text(generate(), encoding="utf-8")
    assert page.read_text(encoding="utf-8") == generate(), "run this test with VAULT_REGENERATE=1"


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if "```sh\n" in p.read_text(encoding="utf-8")], ids=lambda p: p.name)
def test_the_examples_in_the_docs_run(at_home, page):
    Vault.init(at_home.root)
    blocks = re.findall(r"(?ms)^```(sh|python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"))
    if "age-keygen" in str(blocks) and not shutil.which("age") and not os.environ.get("CI"):
        pytest.skip("age is not on PATH")
    starts = {"python": "python - <<'END'\n", "toml": "cat >> .vault/config.toml <<'END'\n"}
    script = "".join(code if kind == "sh" else f"{starts[kind]}{code}END\nvault doctor\n" for kind, code in blocks)
    done = subprocess.run(["bash", "-euxo", "pipefail", "-c", script], input="q\n", text=True, capture_output=True)
    assert done.returncode == 0 and "[kinds." not in done.stdout, done.stdout + done.stderr


def test_the_docs_link_to_pages_and_headings_that_exist():
    for page in [*PAGES, *REPOSITORY.glob("docs/reference/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
            assert target.exists() and anchor in [
                re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
            ], (page, name, anchor)


def test_help_fits_one_screen_and_leads_to_every_command(notes, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = notes.run("--help").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert "vault help" in str(lines) and "..." not in str(lines[1:]) + (every := notes.run("help").stdout)[50:]
    assert {each.command_path.split()[1] for each in surface.commands()} <= set(every.split())
    assert "did you mean search" in notes.run("serach", code=2).stderr


@pytest.mark.parametrize("program", ["vault", "vault-indexer"])
def test_bash_completes_commands_and_options(at_home, program):
    def completed(*words):
        script = f"""eval "$({program} completion bash)"
            COMP_WORDS=({program} {" ".join(words)}); COMP_CWORD={len(words)}
            $(complete -p {program} | grep -o '_[a-z_]*completion') {program}; echo "${{COMPREPLY[*]}}" """
        return subprocess.check_output(["bash", "-c", script], text=True).split()

    assert completed("sea") == ["search"] and completed("task", "add", "--g") == ["--goal"]
    assert completed("config", "set", "search.li") == ["search.limit"]


@pytest.mark.parametrize("release", sorted(REPOSITORY.glob("tests/data/releases/*/")), ids=lambda folder: folder.name)
def test_what_a_release_stored_still_opens(release, notes, tmp_path, user_config):
    user_config((release / "config.toml").read_text())
    key = shutil.copy(release / "test-key.txt", Path(places.user_config_file()).with_name("credentials.key"))
    shutil.copytree(release / "vault", notes.root, dirs_exist_ok=True)
    shutil.copytree(release / "state", working_copy.state_folder(str(notes.root)), dirs_exist_ok=True)
    restored = Folder(Path(Vault.restore(release / "backup.age", tmp_path / "restored", identity=key).root))
    assert restored.files() == notes.files()
    with notes.open() as vault:
        assert vault.config.warnings == () and vault.config.settings.search.limit == 7
        assert [vault.credentials.get("shop-api", n) for n in (1, 2)] == ["first value", "second value"]
        assert [each.value for each in vault.facts.lookup("Mira", as_of="2025-12-01")] == ["sencha"]
        assert [each.value for each in vault.facts.lookup("Mira")] == ["oolong"]
        assert vault.procedures.show("Fire a glaze load").fields["successes"] == 3
        assert vault.goals.show("Open the web shop").progress.total == 2 and vault.records("book").list()
        assert vault.tasks.render().left == [] and len(vault.sync.conflicts()) == 1
        assert notes.texts("dentist") and not notes.texts("dentist", scope="work")
        assert vault.import_facts(release / "export.jsonl", dry_run=True).skipped == len(
            vault.facts.list(include_superseded=True)
        )
        [proposal] = vault.proposals.list()
        assert vault.proposals.approve(proposal.id).changed and vault.skills.audit() == []
        assert "coffee" not in str(vault.maintenance.step("extract", dry_run=True))


def test_what_format_2_added_still_opens(notes, no_model):
    release = REPOSITORY / "tests/data/releases/0.2.0"
    shutil.copytree(release / "vault", notes.root, dirs_exist_ok=True)
    shutil.copytree(release / "state", working_copy.state_folder(str(notes.root)), dirs_exist_ok=True)
    with notes.open() as vault:
        assert [each.name for each in vault.projects.list()] == ["shop"] and vault.review.next().id is None
        assert [each.words for told in vault.hand_overs().values() for each in told] == ["The cart is half done."]
    assert not notes.texts("shed") and Drafts(str(notes.root)).of("kiln.md").text == "Half a thought.\n"


@pytest.fixture
def format_3(notes, no_model):
    release = REPOSITORY / "tests/data/releases/0.3.0"
    shutil.copytree(release / "vault", notes.root, dirs_exist_ok=True)
    shutil.copytree(release / "state", working_copy.state_folder(str(notes.root)), dirs_exist_ok=True)
    return release


def test_a_reference_of_format_3_still_ends_only_the_line_under_its_heading(format_3, notes):
    assert [
        (each.path, each.start_line) for each in notes.search("fires cone six", path="memory/glazes.md").results
    ] == [("memory/glazes.md", 7)]


def test_a_project_of_format_3_still_goes_on_from_its_earlier_id(format_3, notes):
    assert "400 pixels" in notes.run("context", "--project", "mira/gallery").stdout
    assert "400 pixels" not in notes.run("context", "--project", "shop").stdout


def test_the_conversations_of_format_3_still_open(format_3, notes):
    assert "decoded every picture twice" in str(notes.texts("slideshow"))
    assert "Garamond" in str(notes.texts("captions font"))
    assert not notes.texts("slideshow", scope="work")


def test_a_committed_hand_over_of_format_3_still_opens_on_another_device(notes, no_model):
    shutil.copytree(REPOSITORY / "tests/data/releases/0.3.0/vault", notes.root, dirs_exist_ok=True)
    assert "Noted." in notes.run("context", "--project", "mira/gallery").stdout


def test_a_backup_of_format_3_still_gives_its_conversations_back(format_3, tmp_path):
    Vault.restore(format_3 / "backup.age", tmp_path / "restored", identity=format_3 / "test-key.txt")
    assert "decoded every picture twice" in str(Folder(tmp_path / "restored").texts("slideshow"))


def test_the_device_store_of_format_3_still_opens(format_3, notes):
    token = "vaultmcp_" + "044204c28daa23c6f398bd2a5a6c69d3a92d3fe714e8a6f686e130411fbd7d25"
    assert grant_for(str(notes.root), token) == Grant("tablet", "work", read_only=True, made="2027-01-01")
    assert Drafts(str(notes.root)).of("kiln.md").text == "Half a thought.\n"
    assert "the fair is in June" in notes.run("context", "--project", "mira/gallery").stdout
    assert Forgettings(str(notes.root), 0, None).reaches("Ask Quillon.")
    notes.run("proposals", "approve", "f7b98eda")
    assert notes.read("USER.md") == "- Mira throws on an electric wheel.\n"


def test_a_topic_that_format_3_forgot_still_reaches_another_device(repo, no_model):
    shutil.copytree(REPOSITORY / "tests/data/releases/0.3.0/vault/.vault/forgotten", repo.root / ".vault/forgotten")
    Folder(repo.root.parent / "remote.git").git("init", "--bare", "-q")
    repo.run("remote", repo.root.parent / "remote.git")
    repo.run("sync")
    assert Forgettings(str(repo.root), 0, None).reaches("Ask Quillon.")


@pytest.mark.parametrize("command", [("log", "Swept"), ("sync",)])
def test_the_first_write_or_sync_raises_format_1_and_changes_no_note(repo, tmp_path, no_model, command):
    repo.write(".vault/config.toml", config := "\ufeffformat = 1  # Mine\r\n[notes]\r\nlayout = 'flat'\r\n")
    repo.write("a.md", "<!-- scope: shared -->\n- The party is on Saturday.\n- The party costs 5200.\n")
    repo.commit_all()
    Folder(tmp_path / "remote.git").git("init", "--bare", "-q")
    repo.run("remote", tmp_path / "remote.git")
    assert not repo.texts("5200", shared=True) and repo.texts("Saturday", shared=True)
    assert repo.read(".vault/config.toml") == config
    repo.run(*command)
    assert repo.read(".vault/config.toml") == config.replace("format = 1", "format = 3")
    assert repo.git("show", "--name-only", "--format=", ":/Raise the").split() == [".vault/config.toml"]


def test_a_config_that_names_no_format_is_raised_too(repo, no_model):
    repo.write(".vault/config.toml", "[notes]\nlayout = 'flat'\n")
    repo.run("log", "Swept")
    assert tomllib.loads(repo.read(".vault/config.toml")) == {"format": 3, "notes": {"layout": "flat"}}
