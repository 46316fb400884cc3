"""Places and texts that many tests use."""

from pathlib import Path

from vault_indexer import places

REPOSITORY = Path(__file__).parents[2]
DATA = REPOSITORY / "tests/data"
EXAMPLE = REPOSITORY / "examples/vault"
SECRET = "x7Kq2Vb9LmT4wRz8NcY1" + "pHs6DfJ3gUe5AoW0"
TOKEN = "ghp_" + SECRET
FILLER = "".join(
    f"- Watered the {plant} and swept the yard.\n" for plant in ("roses", "beans", "tulips", "ivy", "mint", "sage")
)
# The user's own model cache, found before the tests move everything else, so that models are fetched once.
MODELS = places.models_folder()
MEMORY_DISK = "/dev/shm"
