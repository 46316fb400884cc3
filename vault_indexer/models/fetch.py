"""Gets a model's GGUF into the user's cache, once."""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from vault_indexer import places
from vault_indexer.errors import Busy, ModelUnavailable
from vault_indexer.models import lexicon
from vault_indexer.models.spec import RERANKER
from vault_indexer.progress import Progress
from vault_indexer.system.locks import file_lock
from vault_indexer.system.safe_write import sync_file

RETRY_SECONDS = 300

_REFERENCE = re.compile(r"hf:(?P<repo>[\w.-]+/[\w.-]+)(?:/(?P<file>[^@]+\.gguf))?(?:@(?P<revision>[\w./-]+))?")
_SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
# A cross-encoder has none of these.
_POOLING_FILES = ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json")


def is_cached_kind(location: str) -> bool:
    """Whether the GGUF is ours to make, and to make again."""
    return location.startswith("hf:") or os.path.isdir(os.path.expanduser(location))


def gguf_path(location: str) -> Path:
    """Where the GGUF is, or will be."""
    local = Path(os.path.expanduser(location))
    if not is_cached_kind(location):
        return local
    if (weights := local / "model.safetensors").is_file():
        location += f"@{weights.stat().st_mtime_ns}"
    label = re.sub(r"[^\w.-]", "-", location.partition("@")[0].rstrip("/").rpartition("/")[2]).removesuffix(".gguf")
    return Path(places.models_folder(), f"{label}-{hashlib.sha256(os.fsencode(location)).hexdigest()[:10]}.gguf")


def fetch(location: str, progress: Progress, patient: bool) -> Path:
    """The GGUF's path. Unless `patient`, a recent failure is repeated from memory, so offline searches stay quick."""
    target = gguf_path(location)
    if target.is_file():
        return target
    if not is_cached_kind(location):
        raise ModelUnavailable(f"there is no model at {location}; set model.name to a preset, a file or hf:OWNER/REPO")
    failure = target.with_suffix(".failed")
    try:
        if not patient and failure.is_file() and time.time() - failure.stat().st_mtime < RETRY_SECONDS:
            raise ModelUnavailable(failure.read_text(errors="replace"))
        target.parent.mkdir(parents=True, exist_ok=True)
        with file_lock(target.with_suffix(".lock"), wait=3600 if patient else 30):
            if not target.is_file():
                _make(location, target, failure, progress)
    except Busy:
        raise ModelUnavailable("another process is still fetching the model") from None
    except OSError as error:
        raise ModelUnavailable(f"cannot store the model in {target.parent}: {error}; see VAULT_MODELS_DIR") from None
    return target


def with_socks_version(proxy: str) -> str:
    """GNOME and many proxy programs export `socks://`, which neither HTTP library takes."""
    return re.sub(r"(?i)^socks://", "socks5h://", proxy)


@contextmanager
def _hub_environment() -> Iterator[None]:
    """The hub's library reads its settings from the environment. Git reads the same, so they are put back."""
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    os.environ.update({name: with_socks_version(value) for name, value in proxies.items()})
    # Xet would fetch the weights with a client of its own, and from other hosts than the mirror.
    os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
    try:
        yield
    finally:
        os.environ.update(proxies)


def _make(location: str, target: Path, failure: Path, progress: Progress) -> None:
    staging = target.with_suffix(".download")
    staging.mkdir(exist_ok=True)
    try:
        is_remote = location.startswith("hf:")
        source = _download(location, staging, progress) if is_remote else Path(os.path.expanduser(location))
        if source.is_dir():
            from vault_indexer.models.convert import convert

            progress("Converting the model to GGUF", 0, 0)
            convert(source, staging / "converted.gguf")
            source = staging / "converted.gguf"
    except ModelUnavailable as error:
        failure.write_text(str(error))
        raise
    with source.open("rb") as file:
        sync_file(file.fileno())
    source.replace(target)
    shutil.rmtree(staging)
    failure.unlink(missing_ok=True)


@_hub_environment()
def _download(location: str, staging: Path, progress: Progress) -> Path:
    if not (reference := _REFERENCE.fullmatch(location)):
        raise ModelUnavailable(f"{location} is not of the form hf:OWNER/REPO[/FILE.gguf][@REVISION]; set model.name")
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Meter(tqdm):  # type: ignore[type-arg]
        """Hands the hub's byte counts to our front end in place of drawing them."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            super().__init__(disable=True, total=total, initial=initial)

        def update(self, n: float | None = 1) -> None:
            self.n += int(n or 0)
            if self.total and self.total > 2**21:
                progress("Downloading the model (MB)", int(self.n) >> 20, int(self.total) >> 20)

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    progress(f"Fetching {reference['repo']}", 0, 0)
    download = partial(
        hf_hub_download, reference["repo"], revision=reference["revision"], local_dir=staging, tqdm_class=Meter
    )
    try:
        if reference["file"]:
            return Path(download(reference["file"]))
        for name in _SOURCE_FILES if location == RERANKER else _SOURCE_FILES + _POOLING_FILES:
            download(name)
        if b"xlm-roberta" in (staging / "config.json").read_bytes():
            download(lexicon.SOURCE_FILE)
    except Exception as error:  # The hub lets through the errors of whichever HTTP client it is built on.
        cause = re.sub(r"//[^/\s]*@", "//", str(error)).strip().partition("\n")[0][:160].rstrip(".")
        raise ModelUnavailable(
            f"cannot download {reference['repo']} ({cause}); run `vault index` when online, "
            "name a proxy in ALL_PROXY or a mirror in HF_ENDPOINT, or set model.name"
        ) from error
    return staging
