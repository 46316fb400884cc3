"""What an agent may do. It is fixed when its server or hook is set up, and no argument of a tool changes it."""

import re
from typing import NamedTuple

CITATIONS = ("auto", "on", "off")


class Policy(NamedTuple):
    scope: str | None = None
    shared: bool = False
    read_only: bool = False
    citations: str = "auto"
    exchange_folder: str | None = None

    @property
    def cites(self) -> bool:
        """A path is made of a note's words, so `auto` keeps it out of group chats."""
        return self.citations == "on" or (self.citations == "auto" and not self.shared)

    @property
    def flags(self) -> list[str]:
        return [
            *[f"--scope={self.scope}"] * (self.scope is not None),
            *["--shared"] * self.shared,
            *["--read-only"] * self.read_only,
            *[f"--citations={self.citations}"] * (self.citations != "auto"),
            *[f"--exchange-folder={self.exchange_folder}"] * bool(self.exchange_folder),
        ]


def agent_name(name: str | None) -> str:
    """As commits give it. A client chooses its own name, so that is reduced to a plain word."""
    return "agent:" + (re.sub(r"[^\w.:-]+", "-", name or "", flags=re.ASCII).strip("-")[:60].lower() or "unnamed")
