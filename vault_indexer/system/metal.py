"""Keeps llama.cpp away from Metal when the model is to run on the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from vault_indexer.system import this

_DEVICES = "GGML_METAL_DEVICES"


@contextmanager
def hidden() -> Iterator[None]:
    """For llama.cpp's first look for devices, which is the only one in a process.

    That look opens Metal and compiles its shaders, even if no model will use it. It takes seconds, and a sandbox may
    refuse it.
    """
    if not this.IS_MACOS or _DEVICES in os.environ:
        yield
        return
    os.environ[_DEVICES] = "0"
    try:
        yield
    finally:
        os.environ.pop(_DEVICES, None)
