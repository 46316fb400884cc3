"""The two builds of llama.cpp behind one interface: `prebuilt` is xllamacpp, and `native` is llama-cpp-python."""

import json
import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from vault_indexer.errors import EngineUnavailable

_PACKAGES = {"native": "llama_cpp", "prebuilt": "xllamacpp"}
_INSTALL = {"native": "reinstall vault-indexer with its extra `native`", "prebuilt": "reinstall vault-indexer"}
_MISSING_LIBRARY = re.compile(r"((libgomp|libstdc\+\+)\.so[.\d]*): cannot open")
_DEBIAN_PACKAGES = {"libgomp": "libgomp1", "libstdc++": "libstdc++6"}


class Engine(NamedTuple):
    """One build of llama.cpp. `calls` has the functions of llama.h, and `grammar_for` turns a JSON schema into GBNF."""

    name: str
    calls: Any
    grammar_for: Callable[[dict[str, Any]], str]


def package_folder(name: str) -> Path | None:
    """Where an engine is installed. This imports nothing."""
    spec = find_spec(_PACKAGES[name])
    return Path(spec.origin).parent if spec and spec.origin else None


def engine_names(setting: str) -> list[str]:
    """The engines that `model.engine` allows, the preferred one first."""
    if setting != "auto":
        return [setting]
    return ["native", "prebuilt"] if package_folder("native") else ["prebuilt"]


@cache
def load_engine(name: str) -> Engine:
    if not (folder := package_folder(name)):
        raise EngineUnavailable(f"the {name} engine is not installed; {_INSTALL[name]}")
    try:
        return _native() if name == "native" else _prebuilt(folder)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        if missing := _MISSING_LIBRARY.search(str(error)):
            file, library = missing.groups()
            fix = f"install {_DEBIAN_PACKAGES[library]} (Debian, Ubuntu) or {library} (Fedora), then run `vault index`"
            raise EngineUnavailable(f"llama.cpp needs {file}; {fix}") from None
        cause = " ".join(str(error).split())
        raise EngineUnavailable(f"the {name} engine does not load ({cause}); {_INSTALL[name]}") from None


def _prebuilt(folder: Path) -> Engine:
    from vault_indexer.models import prebuilt

    return Engine("prebuilt", prebuilt.bind(folder), prebuilt.grammar_for)


def _native() -> Engine:
    import llama_cpp
    from llama_cpp.llama_grammar import json_schema_to_gbnf

    return Engine("native", llama_cpp, lambda schema: json_schema_to_gbnf(json.dumps(schema)))
