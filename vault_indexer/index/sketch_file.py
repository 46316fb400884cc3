"""A large store's keys and sketches up to some block, so that a process need not read every vector at its start."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vault_indexer import faults


class Sketches(NamedTuple):
    """`blocks` has the block of each key, and `packed` is FAISS's own form of the sketches."""

    keys: NDArray[np.int64]
    blocks: NDArray[np.int64]
    packed: NDArray[np.uint8] | None


def read_sketches(path: Path, epoch: bytes, with_packed: bool) -> Sketches | None:
    """None if the file is missing, is of another epoch of the store, or fails the zip format's checksums."""
    unusable = (OSError, ValueError, LookupError, EOFError, RuntimeError, zipfile.BadZipFile)
    with suppress(*unusable), zipfile.ZipFile(path) as file:
        if file.read("epoch") == epoch:
            keys, blocks = (np.frombuffer(file.read(name), np.int64) for name in ("keys", "blocks"))
            return Sketches(keys, blocks, np.frombuffer(file.read("packed"), np.uint8) if with_packed else None)
    return None


def write_sketches(path: Path, epoch: bytes, sketches: Sketches) -> None:
    """It only saves time, so a failure is none. Two writers can only leave a file that fails its checksums."""
    draft = path.with_suffix(".draft")
    with suppress(OSError):
        try:
            with zipfile.ZipFile(draft, "w") as file:
                file.writestr("epoch", epoch)
                for name, values in sketches._asdict().items():
                    file.writestr(name, values.data.cast("B"))
            faults.reach("sketches:before-rename")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
