"""Anthropic's memory tool on a vault: /memories is the folder memory/claude. Each line on stdin is a message.

pip install anthropic
python anthropic_memory_tool.py ~/notes

Every write goes through the vault, so it is checked for secrets, is a commit, and can be undone.
"""

import re
import sys
from pathlib import Path

from anthropic import Anthropic
from anthropic.lib.tools import BetaAbstractMemoryTool, ToolError

from vault_indexer import Vault, VaultError

MODEL = "claude-sonnet-5-6"
FOLDER = "memory/claude"


class VaultMemory(BetaAbstractMemoryTool):
    """A vault holds markdown, so `plan.txt` is kept as `plan.txt.md`, and answers to both names."""

    def __init__(self, vault: Vault) -> None:
        super().__init__()
        self.vault, self.root = vault, Path(vault.root)

    def execute(self, command):
        try:
            return super().execute(command)
        except VaultError as error:
            raise ToolError(str(error)) from None

    def view(self, command):
        if self._is_folder(command.path):
            names = (note.replace(FOLDER, "/memories", 1) for note in self._notes_at(command.path))
            return "\n".join([f"The files in {command.path}:", *names])
        # Unlike `notes.source`, `get` masks any secret that a person has typed into the note.
        lines = self.vault.get(self._existing(command.path), as_written=True).text.split("\n")
        first, last = command.view_range or (1, -1)
        numbered = [f"{number:6}\t{line}" for number, line in enumerate(lines, 1)]
        return "\n".join(numbered[max(first, 1) - 1 : None if last == -1 else last])

    def create(self, command):
        if (self.root / (note := self._note(command.path))).exists():
            raise ToolError(f"{command.path} exists already; edit it, or delete it first.")
        self.vault.notes.create(note, command.file_text.encode())
        return f"Created {command.path}."

    def str_replace(self, command):
        source = self.vault.notes.source(self._existing(command.path))
        newline = b"\r\n" if b"\r\n" in source.data else b"\n"
        old, new = (text.encode().replace(b"\n", newline) for text in (command.old_str, command.new_str))
        if (times := source.data.count(old)) != 1:
            raise ToolError(f"old_str must stand in {command.path} once, and it does {times} times.")
        self.vault.notes.replace(source, source.data.replace(old, new))
        return f"Edited {command.path}."

    def insert(self, command):
        source = self.vault.notes.source(self._existing(command.path))
        lines, newline = source.data.splitlines(), b"\r\n" if b"\r\n" in source.data else b"\n"
        if not 0 <= command.insert_line <= len(lines):
            raise ToolError(f"insert_line must be from 0 to {len(lines)}.")
        lines[command.insert_line : command.insert_line] = command.insert_text.encode().splitlines()
        self.vault.notes.replace(source, newline.join(lines) + newline)
        return f"Edited {command.path}."

    def delete(self, command):
        if self._path(command.path) == FOLDER:
            raise ToolError("/memories itself cannot be deleted.")
        self.vault.forget(self._notes_at(command.path))
        return f"Deleted {command.path}."

    def rename(self, command):
        old, new = self._path(command.old_path), self._path(command.new_path)
        is_folder = self._is_folder(command.old_path)
        for note in self._notes_at(command.old_path):
            self.vault.notes.move(note, note.replace(old, new, 1) if is_folder else self._note(command.new_path))
        return f"Renamed {command.old_path} to {command.new_path}."

    def _path(self, given: str) -> str:
        """No name may start with a dot, so no path leads out of the folder."""
        if not (found := re.fullmatch(r"/memories((?:/\w[\w .-]*)*)/?", given)):
            raise ToolError("Give a path below /memories, of letters, digits, spaces, dots and dashes.")
        return FOLDER + found[1]

    def _note(self, given: str) -> str:
        if self._is_folder(given):
            raise ToolError(f"{given} is a directory.")
        return self._path(given).removesuffix(".md") + ".md"

    def _existing(self, given: str) -> str:
        if not (self.root / (note := self._note(given))).is_file():
            raise ToolError(f"The path {given} does not exist.")
        return note

    def _is_folder(self, given: str) -> bool:
        return (path := self._path(given)) == FOLDER or (self.root / path).is_dir()

    def _notes_at(self, given: str) -> list[str]:
        if not self._is_folder(given):
            return [self._existing(given)]
        return sorted(file.relative_to(self.root).as_posix() for file in (self.root / self._path(given)).rglob("*.md"))


def main(folder: str) -> None:
    client, messages = Anthropic(), []
    with Vault.open(folder, by="agent:claude") as vault:
        for message in filter(None, map(str.strip, sys.stdin)):
            messages.append({"role": "user", "content": message})
            runner = client.beta.messages.tool_runner(
                model=MODEL, max_tokens=4096, messages=messages, tools=[VaultMemory(vault)]
            )
            answer = "".join(block.text for block in runner.until_done().content if block.type == "text")
            messages.append({"role": "assistant", "content": answer or "Done."})
            print(answer)


if __name__ == "__main__":
    main(sys.argv[1])
