"""The configured model, loaded only when something must be embedded."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from vault_indexer.errors import EngineUnavailable, ModelUnavailable
from vault_indexer.models import fetch
from vault_indexer.models.embedder import Embedder
from vault_indexer.models.spec import FOR_ENGLISH, ModelSpec, spec_for
from vault_indexer.models.trial import engine_for, expected_engine, gpu_problem
from vault_indexer.notes.walk import Stamp, stamp_of
from vault_indexer.progress import Progress, no_progress
from vault_indexer.settings import ModelSettings

_SAMPLES, _SAMPLE_BYTES = 32, 4096


class Model:
    """The embedding model, local or remote as configured. Neither ever stands in for the other."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        is_unnamed = settings.name.lower() == "auto"
        self.is_auto = is_unnamed and not settings.endpoint
        self.name = FOR_ENGLISH if is_unnamed else settings.name
        self.spec = spec_for(settings, self.name)
        self.enabled = settings.name.lower() != "none"
        self._embedder: Embedder | None = None
        self._loaded_as: str | None = None
        self._lock = threading.RLock()

    def choose(self, preset: str) -> None:
        """Sets the preset that `auto` stands for. The next `load` changes over."""
        self.name, self.spec = preset, spec_for(self.settings, preset)

    def fingerprint(self) -> str | None:
        """A hash that is equal for models whose vectors can be compared, or None until the model is fetched."""
        return self._fingerprint_of(self.spec)

    def _fingerprint_of(self, spec: ModelSpec) -> str | None:
        if not self.enabled:
            return None
        if self.settings.endpoint:
            weights = f"{self.settings.endpoint} {spec.location}"
        else:
            try:
                path = fetch.gguf_path(spec.location)
                weights = _sample(path, stamp_of(path.stat()))
            except OSError:
                return None
        usage = replace(spec, location=weights, query_prefix="")
        return hashlib.sha256(repr(usage).encode()).hexdigest()[:16]

    def engine(self) -> tuple[str | None, str | None]:
        """The build of llama.cpp that runs the model, if it is local, and why it is known not to work."""
        if not self.enabled or self.settings.endpoint:
            return None, None
        return expected_engine(self.settings.engine, fetch.gguf_path(self.spec.location))

    def gpu_problem(self) -> str | None:
        """Why the model runs on the CPU though it was to run on a GPU, by the trials so far."""
        name = self.engine()[0]
        return gpu_problem(name, self.settings.gpu, fetch.gguf_path(self.spec.location)) if name else None

    @property
    def is_loaded(self) -> bool:
        return self._embedder is not None

    def start_loading(self) -> None:
        """Has llama.cpp read a model that is on this device in another thread. `load` reports any failure."""

        def load() -> None:
            with suppress(ModelUnavailable):
                self.load()

        if not self.settings.endpoint and self.fingerprint():
            threading.Thread(target=load, name="load model").start()

    def load(self, progress: Progress = no_progress, patient: bool = False) -> tuple[Embedder, str]:
        """The embedder and its fingerprint, fetched if need be. Raises ModelUnavailable."""
        if not self.enabled:
            raise ModelUnavailable("model.name is none; run `vault config set model.name auto` to search by meaning")
        with self._lock:
            spec = self.spec  # Another thread may choose another model meanwhile.
            if self._embedder is None or self._loaded_as != self._fingerprint_of(spec):
                self.close()
                self._embedder = self._open(spec, progress, patient)
                self._loaded_as = self._fingerprint_of(spec)
            return self._embedder, self._loaded_as or ""

    def close(self) -> None:
        with self._lock:
            embedder, self._embedder = self._embedder, None
        if embedder:
            embedder.close()

    def _open(self, spec: ModelSpec, progress: Progress, patient: bool) -> Embedder:
        if self.settings.endpoint:
            from vault_indexer.models.endpoint import EndpointEmbedder

            return EndpointEmbedder(spec, self.settings)
        path = fetch.fetch(spec.location, progress, patient)
        try:
            return self._open_local(spec, path, patient)
        except ModelUnavailable as error:
            if isinstance(error, EngineUnavailable) or not fetch.is_cached_kind(spec.location):
                raise
            if not patient:
                raise ModelUnavailable(f"{error}, or run `vault index` to fetch it again") from None
        path.unlink(missing_ok=True)
        return self._open_local(spec, fetch.fetch(spec.location, progress, patient), patient)

    def _open_local(self, spec: ModelSpec, path: Path, patient: bool) -> Embedder:
        from vault_indexer.models.local import LocalEmbedder

        return LocalEmbedder(engine_for(self.settings, path, patient), path, spec, self.settings.threads)


@lru_cache(maxsize=4)
def _sample(path: Path, stamp: Stamp) -> str:
    """A hash that stands for the whole file at a fixed cost: other weights differ all over, not in one place."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        size = stamp[0]
        for n in range(_SAMPLES):
            file.seek(size * n // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return f"{size} {digest.hexdigest()}"
