"""The settings that git needs on this system."""

from vault_indexer.system import this


def git_options() -> list[str]:
    if not this.IS_MACOS:
        return []
    return [
        # By default git syncs neither new objects nor refs. `flush_drive` then makes them last, once for each commit:
        # git's own F_FULLFSYNC would be one for each file, and is fatal on a disk that lacks it.
        *("-c", "core.fsync=added"),
        # Offloading a file moves its ctime, after which `status` and `commit` would download it to compare it.
        *("-c", "core.trustctime=false"),
    ]
