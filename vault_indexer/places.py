"""Where things live: the vault, and what each device keeps outside it."""

import hashlib
import os
import sys
from functools import cache

import vault_indexer
from vault_indexer.errors import ConfigError, NotFound, VaultUnavailable
from vault_indexer.system.names import Spellings

APP = "vault-indexer"
# Without -E and -P, a project's PYTHONPATH or a file in its folder could stand in for one of our modules.
AS_MODULE = (sys.executable, "-E", "-P", "-m", "vault_indexer")
# Set for an agent that we run as a judge, in which our hooks and tools must do nothing.
IN_A_JUDGE = "VAULT_IN_A_JUDGE"
BLAS_THREADS = "OPENBLAS_NUM_THREADS"
# A file with a vault's path, by which `clean` finds an index whose vault and state are both gone.
ROOT_LABEL = "vault-path"
VAULT_CONFIG = ".vault/config.toml"
# A service or an agent host starts us with little of the shell's environment, and we must still find our folders.
FOLDER_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "VAULT_MODELS_DIR")
# For each host, the variable that names its folder, the one that names the home above that, and its name there.
_HOST_FOLDERS = {
    "claude-code": ("CLAUDE_CONFIG_DIR", "", ".claude"),
    "codex": ("CODEX_HOME", "", ".codex"),
    "cursor": ("", "", ".cursor"),
    "gemini": ("", "GEMINI_CLI_HOME", ".gemini"),
    "openclaw": ("OPENCLAW_STATE_DIR", "OPENCLAW_HOME", ".openclaw"),
    "vscode": ("", "", ".copilot"),
}
HOST_VARIABLES = ("OPENCLAW_PROFILE", *(name for row in _HOST_FOLDERS.values() for name in row[:2] if name))


def real_path(path: str | os.PathLike[str]) -> str:
    """The one name of a place: without symlinks, and spelled as it is on disk."""
    try:
        return Spellings().on_disk("/", os.path.realpath(os.path.expanduser(path)))
    except FileNotFoundError:
        raise NotFound("the current folder has been deleted; go to another, or give a whole path") from None


def working_folder() -> str:
    """The current folder. If that has been deleted under an agent, it is where the shell had it, or the root."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        last = os.environ.get("PWD", "")
        return last if os.path.isabs(last) and not os.path.exists(last) else "/"


def program() -> list[str]:
    """Our command by its whole path, for whoever does not start with the shell's PATH."""
    script = os.path.join(os.path.dirname(sys.executable), APP)
    return [script] if os.path.exists(script) else list(AS_MODULE)


def code_stamp() -> tuple[int, int] | None:
    """Changes with any install of this package, and is None once the package is gone."""
    try:
        status = os.stat(vault_indexer.__file__)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ino


def find_vault(given: str | os.PathLike[str] | None = None, *, reading: bool = True) -> str:
    """The real path of the vault that a command means."""
    folder = given or os.environ.get("VAULT_DIR") or _enclosing_vault() or _default_vault()
    if not folder and reading and (os.path.isfile("MEMORY.md") or os.path.isdir("memory")):
        folder = "."
    if not folder:
        raise VaultUnavailable(
            "no vault here; pass --vault DIR, set VAULT_DIR, run `vault config set default_vault DIR`, "
            "or run `vault init` in your notes"
        )
    root = real_path(folder)
    if not os.path.isdir(root):
        raise VaultUnavailable(f"{folder} is not a folder; check the path, or create a vault there with `vault init`")
    return root


def _enclosing_vault() -> str | None:
    folder = working_folder()
    while not os.path.isdir(os.path.join(folder, ".vault")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def _default_vault() -> str | None:
    default = read_toml(user_config_file()).get("default_vault")
    if not isinstance(default, str | None):
        raise ConfigError(f"{user_config_file()}: default_vault must be a path in quotes")
    return default


def read_config_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from None


def read_toml(path: str) -> dict[str, object]:
    if not (text := read_config_text(path)):
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}; correct it in an editor") from None


def _user_folder(kind: str) -> str:
    return _user_folder_given(kind, os.environ.get("HOME"), os.environ.get(f"XDG_{kind.upper()}_HOME"))


@cache
def _user_folder_given(kind: str, *_variables: str | None) -> str:
    """One hook asks for these dozens of times."""
    import platformdirs

    return str(getattr(platformdirs, f"user_{kind}_dir")(APP))


def user_config_file() -> str:
    return os.path.join(_user_folder("config"), "config.toml")


def models_folder() -> str:
    folder = os.environ.get("VAULT_MODELS_DIR") or os.path.join(_user_folder("cache"), "models")
    return os.path.abspath(os.path.expanduser(folder))


def host_folder(host: str) -> str:
    """Where an agent host keeps its config and its transcripts."""
    if host == "opencode":  # It keeps to this folder on macOS too.
        return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), host)
    if host == "claude-desktop":
        return app_folder("Claude")
    own, home, name = _HOST_FOLDERS[host]
    profile = os.environ.get("OPENCLAW_PROFILE", "").strip() if host == "openclaw" else ""
    if profile.lower() not in ("", "default"):
        name += f"-{profile}"
    return os.path.abspath(os.path.expanduser(os.environ.get(own) or os.path.join(os.environ.get(home) or "~", name)))


def app_folder(name: str) -> str:
    """Where a desktop program keeps its settings."""
    import platformdirs

    return platformdirs.user_config_dir(name, appauthor=False, roaming=True)


def vault_key(root: str) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def index_folders() -> str:
    return os.path.join(_user_folder("cache"), "vaults")


def user_state_folder() -> str:
    return _user_folder("state")


def allows_sidecar() -> bool:
    return os.environ.get("VAULT_SIDECAR", "").lower() not in ("off", "0", "false", "no")


def make_private(folder: str) -> str:
    if not os.path.isdir(folder):
        if f"/{APP}/" in folder:  # `makedirs` gives the mode only to the last folder.
            make_private(os.path.dirname(folder))
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return folder


def bundled(name: str) -> str:
    """`templates` or `hooks`: inside the package when installed from a wheel, beside it in a checkout."""
    package = os.path.dirname(__file__)
    inside = os.path.join(package, "bundled", name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(package), name)
