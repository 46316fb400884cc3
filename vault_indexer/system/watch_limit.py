"""Linux watches each folder by itself, up to a limit for each user. macOS has no such limit."""

from pathlib import Path

LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")
ADVICE = "raise fs.inotify.max_user_watches and max_user_instances"


def most_folders() -> int | None:
    return int(LIMIT_FILE.read_text()) if LIMIT_FILE.exists() else None


def command_to_allow(folders: int) -> str:
    return f"sudo sysctl fs.inotify.max_user_watches={max(524_288, 4 * folders)}"


def is_the_cause(error: OSError) -> bool:
    return "inotify" in str(error)
