"""The two ways in which FAISS finds the nearest vectors: all of them in memory, or a sketch of each."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from vault_indexer.models.embedder import Vectors

Bytes = NDArray[np.uint8]


def whole_index(width: int, reserved_bytes: int) -> Any:
    """It holds vectors in half precision, and its search is exact."""
    index: Any = faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)
    # Shrinking keeps the memory. Growing it block by block would double the time that loading takes.
    index.codes.resize(reserved_bytes)
    index.codes.resize(0)
    return index


def codes_in(whole: Any) -> Bytes:
    """A view of them, which lasts until the index grows."""
    codes: Bytes = faiss.rev_swig_ptr(whole.codes.data(), whole.codes.size()).reshape(-1, whole.code_size)
    return codes


def sketch_index(sample: Vectors) -> Any:
    """It holds a bit for each dimension. RaBitQ learns only the mean, so it does not age as the notes change."""
    index = faiss.index_factory(sample.shape[1], "RaBitQfs", faiss.METRIC_INNER_PRODUCT)
    index.train(sample)
    return index


def decoded(codes: Bytes) -> Vectors:
    """FAISS widens half precision several times as quickly as NumPy does."""
    faiss.omp_set_num_threads(1)
    found: Vectors = whole_index(codes.shape[1] // 2, 0).sa_decode(codes)
    return found


def search(index: Any, query: Vectors, limit: int, allowed: NDArray[np.bool_] | None) -> dict[int, float]:
    """Scores by row, best first."""
    parameters = None
    if allowed is not None:
        bits = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        parameters = faiss.SearchParameters(sel=selector)  # type: ignore[call-arg]
    # One query gains nothing from threads. OpenMP keeps this setting for each calling thread.
    faiss.omp_set_num_threads(1)
    scores, rows = index.search(query[None], min(limit, index.ntotal), params=parameters)
    return {row: score for row, score in zip(rows[0].tolist(), scores[0].tolist(), strict=True) if row >= 0}


def packed(index: Any) -> Bytes:
    data: Bytes = faiss.serialize_index(index)
    return data


def unpacked(data: Bytes) -> Any:
    return faiss.deserialize_index(data)
