"""The tokenizer and the table of words of a multilingual model, kept behind the end of its GGUF.

For 250,000 pieces, llama.cpp's own tokenizer takes 170 MB and most of a second, and it sets aside a megabyte for
each token of a batch. So the GGUF gets a few pieces only, and llama.cpp is handed each token's vector.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vault_indexer.errors import ModelUnavailable
from vault_indexer.models.embedder import Vectors

SOURCE_FILE = "sentencepiece.bpe.model"
# The GGUF's key for the sizes of the table and the tokenizer that follow it.
SIZES_KEY = "vault.lexicon_bytes"
_FIRST, _LAST, _UNKNOWN = 0, 2, 3


def packed(words: Vectors, tokenizer: Path) -> tuple[str, bytes]:
    """The value for SIZES_KEY, and the bytes to append."""
    table, pieces = words.astype("<f2").tobytes(), tokenizer.read_bytes()
    return f"{len(table)} {len(pieces)}", table + pieces


class Lexicon:
    def __init__(self, path: Path, sizes: str, width: int) -> None:
        from sentencepiece import SentencePieceProcessor

        table_bytes, tokenizer_bytes = map(int, sizes.split())
        self._file, self._width = path.open("rb", buffering=0), width
        try:
            self._table_at = self._file.seek(-tokenizer_bytes, os.SEEK_END) - table_bytes
            self._pieces = SentencePieceProcessor(model_proto=self._file.read())
        except (OSError, RuntimeError):
            self._file.close()
            raise ModelUnavailable(f"{path} is cut short or damaged; replace that file") from None

    def tokenize(self, text: str, *, framed: bool = False) -> list[int]:
        """XLM-RoBERTa numbers each piece one higher than SentencePiece does, whose 0 is the unknown piece."""
        tokens = [piece + 1 if piece else _UNKNOWN for piece in self._pieces.encode(text.encode(errors="replace"))]
        return [_FIRST, *tokens, _LAST] if framed else tokens

    def vectors(self, tokens: Sequence[int]) -> Vectors:
        """Rows are read and not mapped, so that the table never counts towards the process's memory."""
        size = 2 * self._width
        rows = b"".join(os.pread(self._file.fileno(), size, self._table_at + size * token) for token in tokens)
        return np.frombuffer(rows, "<f2").astype(np.float32)

    def close(self) -> None:
        self._file.close()
