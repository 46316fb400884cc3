"""Turns a sentence-transformers BERT in safetensors into a GGUF, without PyTorch."""

import base64
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from vault_indexer.errors import ModelUnavailable

_POOLING = {"pooling_mode_mean_tokens": gguf.PoolingType.MEAN, "pooling_mode_cls_token": gguf.PoolingType.CLS}
# llama.cpp adds these to activations, in full precision.
_ALWAYS_F32 = ("position_embd", "token_types")


def convert(source: Path, target: Path) -> None:
    """The layers' matrices get 8 bits. At 16, the prebuilt engine runs at half the native one's speed."""
    try:
        _convert(source, target)
    except (KeyError, TypeError, ValueError, FileNotFoundError, SafetensorError) as error:
        raise ModelUnavailable(
            f"cannot convert the model ({type(error).__name__}: {error}); only sentence-transformers BERT models "
            "convert, so name a GGUF file for any other"
        ) from None


def _convert(source: Path, target: Path) -> None:
    config = _read(source / "config.json")
    if config["model_type"] != "bert":
        raise ValueError(f"its architecture is {config['model_type']}")
    if any(module["type"].endswith("Dense") for module in _read(source / "modules.json")):
        raise ValueError("it has a dense layer after pooling")
    pooling = _read(source / "1_Pooling/config.json")
    modes = [_POOLING[mode] for mode, used in pooling.items() if mode.startswith("pooling_mode_") and used]
    if len(modes) != 1:
        raise ValueError("it does not use one kind of pooling")
    length = min(config["max_position_embeddings"], _read(source / "sentence_bert_config.json")["max_seq_length"])

    writer = gguf.GGUFWriter(target, "bert")
    writer.add_context_length(length)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(modes[0])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_token_type_count(config["type_vocab_size"])
    token_count = _add_tokenizer(writer, _read(source / "tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for original, tensor in sorted(load_file(source / "model.safetensors").items()):
        name = names.get_name(original.removeprefix("bert."), try_suffixes=(".weight", ".bias"))
        if name is None or "pooler" in original:
            continue
        rows = {"token_embd.weight": token_count, "position_embd.weight": length}.get(name)
        kind = _precision(name, tensor.shape)
        writer.add_tensor(name, gguf.quantize(tensor[:rows].astype(np.float32), kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _precision(name: str, shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    kinds = gguf.GGMLQuantizationType
    if len(shape) != 2 or name.startswith(_ALWAYS_F32):
        return kinds.F32
    # The table of words is only looked up, so fewer bits would gain no speed there.
    if name.startswith("token_embd") or shape[1] % gguf.GGML_QUANT_SIZES[kinds.Q8_0][0]:
        return kinds.F16
    return kinds.Q8_0


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> int:
    model = tokenizer["model"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    if model["type"] == "WordPiece":
        if not tokenizer["normalizer"]["lowercase"]:
            raise ValueError("its tokenizer keeps letter case")
        pieces = sorted(model["vocab"], key=model["vocab"].get)
        writer.add_tokenizer_model("bert")
        # llama.cpp marks the start of a word, where WordPiece marks its continuation.
        writer.add_token_list([p if p in special else p[2:] if p.startswith("##") else "▁" + p for p in pieces])
        first, last, unknown, padding = map(pieces.index, ("[CLS]", "[SEP]", "[UNK]", "[PAD]"))
    elif model["type"] == "Unigram":
        pieces = [piece for piece, _ in model["vocab"]]
        writer.add_tokenizer_model("t5")
        writer.add_token_list(pieces)
        writer.add_token_scores([score for _, score in model["vocab"]])
        writer.add_precompiled_charsmap(base64.b64decode(tokenizer["normalizer"]["precompiled_charsmap"]))
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        first, last, unknown, padding = map(pieces.index, ("<s>", "</s>", "<unk>", "<pad>"))
    else:
        raise ValueError(f"its tokenizer is {model['type']}")
    types = [gguf.TokenType.CONTROL if piece in special else gguf.TokenType.NORMAL for piece in pieces]
    types[unknown] = gguf.TokenType.UNKNOWN
    writer.add_tokenizer_pre("default")
    writer.add_token_types(types)
    writer.add_bos_token_id(first)
    writer.add_eos_token_id(last)
    writer.add_sep_token_id(last)
    writer.add_unk_token_id(unknown)
    writer.add_pad_token_id(padding)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
    return len(pieces)


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
