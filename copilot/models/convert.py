"""Turn a Llama-style model from safetensors into an 8-bit GGUF file, one tensor at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (registers bfloat16, in which the weights are stored, with numpy)
import numpy as np
from safetensors import safe_open
from tqdm import tqdm

from copilot.errors import ModelError

# llama.cpp picks the rule that splits text into words by name; a wrong one would quietly garble every prompt.
WORD_SPLITTERS = {("Digits", "ByteLevel"): "smollm"}
# Projections that rotary embeddings act on, with the setting that counts their heads.
ROTARY = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def word_splitter(folder: Path, repo: str) -> str:
    """The name of the model's splitting rule. Needs only the JSON files, so it can refuse before a long download."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    splitter = WORD_SPLITTERS.get(tuple(step["type"] for step in steps))
    if not splitter or config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise ModelError(f"{repo} has no GGUF file, and only SmolLM2 models can be converted. Name a GGUF repository.")
    return splitter


def convert(folder: Path, repo: str, target: Path) -> None:
    config = _read(folder / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(repo.rpartition("/")[2])
    _write_shape(writer, config)
    _write_tokenizer(writer, folder, word_splitter(folder, repo))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = list(_tensors(folder))
    # Sizes first and data after, so that only one tensor is in memory at a time.
    for _, key, shape in tensors:
        kind = _storage(len(shape))
        stored = gguf.quant_shape_to_byte_shape(shape, kind)
        name = names.get_name(key, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ModelError(f"{repo} cannot be converted: it has an unknown tensor, {key}. Name a GGUF repository.")
        writer.add_tensor_info(name, stored, np.dtype(np.uint8), int(np.prod(stored)), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for file, key, shape in tqdm(tensors, desc="Converting", unit="tensor", leave=False, disable=None):
            with safe_open(file, framework="numpy") as source:
                values = source.get_tensor(key).astype(np.float32)
            if heads := ROTARY.get(key.split(".")[-2]):
                values = values[_paired_rows(len(values), config[heads])]
            writer.write_tensor_data(gguf.quantize(values, _storage(len(shape))))
    finally:
        writer.close()


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def _tensors(folder: Path) -> Iterator[tuple[Path, str, list[int]]]:
    for file in sorted(folder.glob("model*.safetensors")):
        with safe_open(file, framework="numpy") as source:
            for key in source.keys():  # noqa: SIM118  (not a dict)
                yield file, key, source.get_slice(key).get_shape()


def _storage(dimensions: int) -> gguf.GGMLQuantizationType:
    return gguf.GGMLQuantizationType.Q8_0 if dimensions > 1 else gguf.GGMLQuantizationType.F32


def _paired_rows(rows: int, heads: int) -> list[int]:
    """The source keeps the two halves of each head apart; llama.cpp wants row i next to row i + half."""
    half = rows // heads // 2
    return [start + i + side for start in range(0, rows, 2 * half) for i in range(half) for side in (0, half)]


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    for setting, write in {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
    }.items():
        write(config[setting])


def _write_tokenizer(writer: gguf.GGUFWriter, folder: Path, splitter: str) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    by_id = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    by_id |= {added["id"]: (added["content"], gguf.TokenType.CONTROL) for added in tokenizer["added_tokens"]}
    texts, kinds = zip(*(by_id[number] for number in range(len(by_id))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
