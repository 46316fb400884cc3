"""The two builds of llama.cpp behind one interface: `prebuilt` is xllamacpp, and `native` is llama-cpp-python."""

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer.errors import EngineUnavailable
from vault_indexer.models import prebuilt

_PACKAGES = {"native": "llama_cpp", "prebuilt": "xllamacpp"}
_INSTALL = {"native": "reinstall vault-indexer with its extra `native`", "prebuilt": "reinstall vault-indexer"}
_MISSING_LIBRARY = re.compile(r"((libgomp|libstdc\+\+)\.so[.\d]*): cannot open")
_DEBIAN_PACKAGES = {"libgomp": "libgomp1", "libstdc++": "libstdc++6"}


class Engine(NamedTuple):
    """One build of llama.cpp. `calls` has the functions of llama.h. It uses a GPU only if it `may_use_gpu`."""

    name: str
    calls: Any
    may_use_gpu: bool = False


def package_folder(name: str) -> Path | None:
    """Where an engine is installed. This imports nothing."""
    spec = find_spec(_PACKAGES[name])
    return Path(spec.origin).parent if spec and spec.origin else None


def engine_names(setting: str) -> list[str]:
    """The engines that `model.engine` allows, the preferred one first."""
    if setting != "auto":
        return [setting]
    return ["native", "prebuilt"] if package_folder("native") else ["prebuilt"]


def wants_gpu(name: str, setting: str) -> bool:
    """By `model.gpu`. Whoever has compiled the native engine has chosen what it runs on."""
    return setting == "on" or (setting == "auto" and name == "native")


@cache
def load_engine(name: str, may_use_gpu: bool = False) -> Engine:
    if not (folder := package_folder(name)):
        raise EngineUnavailable(f"the {name} engine is not installed; {_INSTALL[name]}")
    try:
        calls = import_module(_PACKAGES[name]) if name == "native" else prebuilt.bind(folder)
        return Engine(name, calls, may_use_gpu)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        if missing := _MISSING_LIBRARY.search(str(error)):
            file, library = missing.groups()
            fix = f"install {_DEBIAN_PACKAGES[library]} (Debian, Ubuntu) or {library} (Fedora), then run `vault index`"
            raise EngineUnavailable(f"llama.cpp needs {file}; {fix}") from None
        cause = " ".join(str(error).split())
        raise EngineUnavailable(f"the {name} engine does not load ({cause}); {_INSTALL[name]}") from None
