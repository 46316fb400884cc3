"""llama.cpp's C calls, taken from the library inside the xllamacpp wheel.

The wheel's own Python class is a whole server: it listens on a socket, takes over SIGINT and SIGTERM, and can neither
tokenize nor stop in mid-batch. The C calls have none of those faults. Their structs change between releases of
llama.cpp, so `pyproject.toml` pins one version of the wheel, and a test compares these layouts with its defaults.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_bool, c_char_p, c_float, c_int, c_int8, c_size_t, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class _ModelParams(Structure):
    _fields_ = _fields(
        (c_void_p, "devices tensor_buft_overrides"),
        (c_int, "n_gpu_layers split_mode load_mode lazy_mode main_gpu"),
        (c_void_p, "tensor_split progress_callback progress_callback_user_data kv_overrides"),
        (c_bool, "vocab_only check_tensors use_extra_bufts no_host no_alloc load_mtp"),
    )


class _ContextParams(Structure):
    _fields_ = _fields(
        (c_int, "n_ctx n_batch n_ubatch n_seq_max n_rs_seq n_outputs_max n_outputs_max_per_seq"),
        (c_int, "n_threads n_threads_batch ctx_type rope_scaling_type pooling_type attention_type flash_attn_type"),
        (c_float, "rope_freq_base rope_freq_scale yarn_ext_factor yarn_attn_factor yarn_beta_fast yarn_beta_slow"),
        (c_int, "yarn_orig_ctx"),
        (c_float, "defrag_thold"),
        (c_void_p, "cb_eval cb_eval_user_data"),
        (c_int, "type_k type_v"),
        (c_size_t, "moe_cache_size"),
        (c_void_p, "abort_callback abort_callback_data"),
        (c_bool, "embeddings offload_kqv no_perf op_offload swa_full kv_unified"),
        (c_void_p, "samplers n_samplers ctx_other"),
    )


class _Batch(Structure):
    _fields_ = _fields(
        (c_int, "n_tokens"),
        (POINTER(c_int), "token"),
        (POINTER(c_float), "embd"),
        (POINTER(c_int), "pos n_seq_id"),
        (POINTER(POINTER(c_int)), "seq_id"),
        (POINTER(c_int8), "logits"),
    )


class _SamplerChainParams(Structure):
    _fields_ = _fields((c_bool, "no_perf"))


_LOG_CALLBACK = CFUNCTYPE(None, c_int, c_char_p, c_void_p)
_ABORT_CALLBACK = CFUNCTYPE(c_bool, c_void_p)
# Each call's return type, and then its arguments, as in llama.h.
_CALLS: dict[str, tuple[Any, ...]] = {
    "llama_backend_init": (None,),
    "llama_log_set": (None, _LOG_CALLBACK, c_void_p),
    "llama_supports_gpu_offload": (c_bool,),
    "llama_model_default_params": (_ModelParams,),
    "llama_model_load_from_file": (c_void_p, c_char_p, _ModelParams),
    "llama_model_free": (None, c_void_p),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_model_n_embd_out": (c_int, c_void_p),
    "llama_model_n_ctx_train": (c_int, c_void_p),
    "llama_model_meta_val_str": (c_int, c_void_p, c_char_p, c_char_p, c_size_t),
    "llama_tokenize": (c_int, c_void_p, c_char_p, c_int, POINTER(c_int), c_int, c_bool, c_bool),
    "llama_token_to_piece": (c_int, c_void_p, c_int, c_char_p, c_int, c_int, c_bool),
    "llama_vocab_n_tokens": (c_int, c_void_p),
    "llama_vocab_bos": (c_int, c_void_p),
    "llama_vocab_eos": (c_int, c_void_p),
    "llama_vocab_is_eog": (c_bool, c_void_p, c_int),
    "llama_context_default_params": (_ContextParams,),
    "llama_init_from_model": (c_void_p, c_void_p, _ContextParams),
    "llama_free": (None, c_void_p),
    "llama_pooling_type": (c_int, c_void_p),
    "llama_set_abort_callback": (None, c_void_p, _ABORT_CALLBACK, c_void_p),
    "llama_get_memory": (c_void_p, c_void_p),
    "llama_memory_seq_rm": (c_bool, c_void_p, c_int, c_int, c_int),
    "llama_memory_clear": (None, c_void_p, c_bool),
    "llama_batch_init": (_Batch, c_int, c_int, c_int),
    "llama_batch_free": (None, _Batch),
    "llama_decode": (c_int, c_void_p, _Batch),
    "llama_get_embeddings_seq": (POINTER(c_float), c_void_p, c_int),
    "llama_sampler_chain_default_params": (_SamplerChainParams,),
    "llama_sampler_chain_init": (c_void_p, _SamplerChainParams),
    "llama_sampler_chain_add": (None, c_void_p, c_void_p),
    "llama_sampler_init_grammar": (c_void_p, c_void_p, c_char_p, c_char_p),
    "llama_sampler_init_greedy": (c_void_p,),
    "llama_sampler_sample": (c_int, c_void_p, c_void_p, c_int),
    "llama_sampler_free": (None, c_void_p),
}


def bind(package: Path) -> SimpleNamespace:
    """The calls in the wheel's folder `package`, under the names that llama-cpp-python gives them."""
    library = ctypes.CDLL(str(package / "xllamacpp.abi3.so"))
    calls = {name: getattr(library, name) for name in _CALLS}
    for name, call in calls.items():
        call.restype, call.argtypes = _CALLS[name][0], _CALLS[name][1:]
    return SimpleNamespace(**calls, llama_log_callback=_LOG_CALLBACK, ggml_abort_callback=_ABORT_CALLBACK)
