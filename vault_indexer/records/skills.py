"""`vault.skills`: proven procedures as SKILL.md files, which hosts load by themselves."""

import builtins
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from vault_indexer.errors import BadNote, NotFound, Refused
from vault_indexer.notes import declined
from vault_indexer.notes.document import Document
from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.fields import new_note
from vault_indexer.notes.text import digest
from vault_indexer.records.procedures import PROVEN_SHARE, PROVEN_SUCCESSES, Procedures, is_proven, track_record
from vault_indexer.records.reading import Record
from vault_indexer.secrets.finding import MASK
from vault_indexer.write import inputs
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.files import Files
from vault_indexer.write.leaks import secrets_in

# The first three are the limits of the Agent Skills format. A host loads a skill whole.
NAME_CHARS, DESCRIPTION_CHARS, MAX_LINES, MAX_BYTES = 64, 1024, 500, 20_000

_MARK = re.compile(rb"<!-- vault:skill (\S+) (\w+) -->\r?\n?")


@dataclass(frozen=True)
class Skill:
    """An installed skill.

    `procedure` is the id of the procedure that it was made from. A skill that was `edited` is never written again.
    """

    name: str
    path: str
    procedure: str
    edited: bool
    problems: list[str]


class Skills:
    """The skills that came from procedures. Any other skill in the folder is somebody else's."""

    def __init__(self, access: Access, procedures: Procedures) -> None:
        self._access, self._procedures = access, procedures
        self._folder = access.library.settings.records.skills_folder.strip("/")

    def audit(self) -> builtins.list[Skill]:
        """The skills that have something wrong."""
        return [skill for skill in self.list() if skill.problems]

    def remove(self, name: str, *, dry_run: bool = False) -> Saved:
        """Removes a skill, which is not proposed again until its procedure changes."""

        def plan(change: Change) -> None:
            if not (skill := next((each for each in self.list() if each.name == name.strip().lower()), None)):
                raise NotFound(f"no skill {name[:64]} was installed from a procedure; see `vault skills list`")
            mark = _MARK.search(change.read(skill.path) or b"")
            change.write(declined.marker_for_id(key_for(mark[0] if mark else b"")), b"")
            change.write(skill.path, None)
            change.describe("skill", "Remove a skill", skill.procedure)

        return self._access.change(plan, dry_run)[1]

    def draft(self, procedure: Record, installed: Skill | None) -> tuple[str, bytes]:
        """The path and content of a procedure's skill. Raises Refused if the procedure must not become a skill."""
        if not is_proven(procedure):
            needed = f"{PROVEN_SUCCESSES} successes, and {PROVEN_SHARE:.0%} of its tries"
            raise Refused(f"it is {procedure.status} and {track_record(procedure)}; a skill needs {needed}")
        if procedure.scope not in (GLOBAL, SHARED):
            raise Refused(
                f"it is for {procedure.scope}, and every conversation loads a skill; see `vault scope promote`"
            )
        if procedure.project:
            raise Refused(f"it is for {procedure.project}, and every project loads a skill; see `vault projects move`")
        if procedure.line_scopes:
            raise Refused(f"some of its lines are for {procedure.line_scopes[0]}, and every conversation loads a skill")
        if installed and installed.edited:
            raise Refused(f"{installed.path} was edited by hand, and stays as it is")
        name = installed.name if installed else _name_for(procedure)
        path, data = f"{self._folder}/{name}/SKILL.md", _content(name, procedure)
        if not installed and Files(self._access.library.root).exists(path):
            raise Refused(f"{path} is another skill; give the procedure another title")
        if problems := procedure.problems + _problems(name, data):
            raise Refused("; ".join(problems))
        return path, data

    def list(self) -> builtins.list[Skill]:
        files, skills = Files(self._access.library.root), []
        marked = {
            f"{self._folder}/{file.parent.name}/SKILL.md": file.parent.name
            for file in sorted(Path(files.root, self._folder).glob("*/SKILL.md"))
            if file.resolve() == file and file.is_file()
        }
        procedures = {each.id: each for each in self._procedures.list(include_closed=True)} if marked else {}
        for path, name in marked.items():
            if mark := _MARK.search(data := files.read(path) or b""):
                id, problems = mark[1].decode(errors="replace"), _problems(name, data)
                edited = _hash(_MARK.sub(b"", data)) != mark[2].decode()
                if not (procedure := procedures.get(id)):
                    problems.append("its procedure is gone")
                elif not is_proven(procedure):
                    problems.append(f"its procedure is {procedure.status} and {track_record(procedure)}")
                elif procedure.scope not in (GLOBAL, SHARED):
                    problems.append(f"its procedure is now only for {procedure.scope}")
                elif procedure.project:
                    problems.append(f"its procedure is now only for {procedure.project}")
                elif mark[0].strip() not in _content(name, procedure):
                    problems.append("its procedure has changed since")
                skills.append(Skill(name, path, id, edited, problems))
        return skills


def key_for(data: bytes) -> str:
    """A key that is equal for skills of the same content, so that a rejected skill is not proposed again."""
    mark = _MARK.search(data)
    return f"skill {mark[0].decode(errors='replace').strip() if mark else ''}"


def _name_for(procedure: Record) -> str:
    plain = unicodedata.normalize("NFKD", inputs.slug(procedure.title)).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain)) or f"procedure-{inputs.short_id(procedure.id)}"


def _content(name: str, procedure: Record) -> bytes:
    steps = [f"{n}. " + step.replace("\n", "\n    ") for n, step in enumerate(procedure.items("steps"), 1)]
    text = "\n\n".join(filter(None, [f"# {procedure.title}", procedure.notes, "## Steps", "\n".join(steps)]))
    description = f"Steps that have worked before. Use when the task is: {procedure.title}"
    data = new_note({"name": name, "description": description}, text + "\n")
    return data + f"<!-- vault:skill {procedure.id} {_hash(data)} -->\n".encode()


def _hash(data: bytes) -> str:
    return digest(b"\n".join(data.removeprefix(b"\xef\xbb\xbf").strip().splitlines()))[:8]


def _problems(name: str, data: bytes) -> list[str]:
    try:
        document = Document.load(data)
        header = document.header
    except BadNote as error:
        return [str(error)]
    is_named = header.text("name") == name and len(name) <= NAME_CHARS and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
    problems = [header.problem] if header.problem else []
    if not is_named:
        problems.append(f"its name must be its folder's, in up to {NAME_CHARS} of a-z, 0-9 and -")
    if not 0 < len(header.text("description") or "") <= DESCRIPTION_CHARS:
        problems.append(f"it needs a description of up to {DESCRIPTION_CHARS:,} characters")
    if len(document.lines) > MAX_LINES or len(data) > MAX_BYTES:
        problems.append(f"it is over {MAX_LINES} lines or {MAX_BYTES:,} bytes")
    if secrets_in(data) or MASK.encode() in data:
        problems.append("it holds a secret")
    return problems
