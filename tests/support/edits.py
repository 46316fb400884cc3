"""Random edits to a vault, as Hypothesis draws them."""

import shutil

from hypothesis import strategies as st

WORDS = ["amber", "teal", "olive", "coral", "备份"]
paths = st.sampled_from(["a.md", "b.md", "memory/2026-03-02.md", "memory/fact/c.md", "x/y/d.md", ".trash/e.md"])
folders = st.sampled_from(["memory", "x", "x/y", "z", ".trash"])
lines = st.builds("{}{} {}\n".format, st.sampled_from(["- ", "  - ", "# ", "\n"]), *[st.sampled_from(WORDS)] * 2)
steps = st.one_of(
    st.tuples(st.sampled_from(["write", "append", "prepend"]), paths, st.lists(lines, max_size=4).map("".join)),
    st.tuples(st.sampled_from(["garble", "delete"]), paths, st.none()),
    st.tuples(st.just("move"), paths, paths),
    st.tuples(st.just("move"), folders, folders),
    st.tuples(st.just("delete"), folders, st.none()),
)


def act(notes, verb, name, argument):
    path = notes.root / name
    before = path.read_bytes() if path.is_file() else b""
    if verb in ("write", "append", "prepend"):
        text = argument.encode()
        notes.write(name, {"write": text, "append": before + text, "prepend": text + before}[verb])
    elif verb == "garble":
        notes.write(name, before + b"\xff")
    elif verb == "delete" and path.exists():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif verb == "move" and path.exists():
        target = notes.root / argument
        if not target.is_dir() and path not in target.parents:
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
