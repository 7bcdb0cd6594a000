"""Turn a SmolLM model from safetensors into a quantised GGUF file, one tensor at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (registers bfloat16, in which the weights are stored, with numpy)
import numpy as np
from safetensors import safe_open
from tqdm import tqdm

from copilot.errors import ModelError
from tools_index.progress import report

# The layout that SmolLM3 was trained on, with thinking off and without today's date. The published template has
# that date ahead of the instructions, so nothing that was read yesterday could be used again.
SMOLLM3_TEMPLATE = r"""
{%- set instructed = messages[0].role == "system" -%}
{{- "<|im_start|>system\n## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n" -}}
{{- "## Custom Instructions\n\n" -}}
{{- (messages[0].content | trim if instructed else "You are a helpful AI assistant.") + "\n\n" -}}
{%- set reply = "<|im_start|>assistant\n<think>\n\n</think>\n" -%}
{%- for message in (messages[1:] if instructed else messages) -%}
    {{- (reply if message.role == "assistant" else "<|im_start|>user\n") + message.content + "<|im_end|>\n" -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- reply -}}{%- endif -%}
""".strip()
# Projections that rotary embeddings act on, with the setting that counts their heads.
ROTARY = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


@dataclass(frozen=True)
class Family:
    architecture: gguf.MODEL_ARCH
    word_splitter: str  # llama.cpp picks this rule by name; a wrong one would quietly garble every prompt
    quantisation: str
    chat_template: str | None = None  # in place of the published one


# By the model's type and the steps in which its tokenizer splits text into words.
FAMILIES: dict[tuple[str, ...], Family] = {
    ("llama", "Digits", "ByteLevel"): Family(gguf.MODEL_ARCH.LLAMA, "smollm", "Q8_0"),
    ("smollm3", "Split", "ByteLevel"): Family(gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe", "Q4_0", SMOLLM3_TEMPLATE),
}


def family_of(folder: Path, repo: str) -> Family:
    """Needs only the JSON files, so it can refuse before a long download."""
    config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    family = FAMILIES.get((config.get("model_type", ""), *(step["type"] for step in steps)))
    if not family or config.get("rope_scaling"):
        raise ModelError(
            f"{repo} has no GGUF file, and only SmolLM2 and SmolLM3 models can be converted. Name a GGUF repository."
        )
    return family


def convert(folder: Path, repo: str, target: Path) -> None:
    config, family = _read(folder / "config.json"), family_of(folder, repo)
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    writer.add_name(repo.rpartition("/")[2])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{family.quantisation}"])
    _write_shape(writer, config)
    _write_tokenizer(writer, folder, family)

    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    tensors = list(_tensors(folder))
    # Sizes first and data after, so that only one tensor is in memory at a time.
    for _, key, shape in tensors:
        kind = _storage(key, shape, family)
        stored = gguf.quant_shape_to_byte_shape(shape, kind)
        name = names.get_name(key, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ModelError(f"{repo} cannot be converted: it has an unknown tensor, {key}. Name a GGUF repository.")
        writer.add_tensor_info(name, stored, np.dtype(np.uint8), int(np.prod(stored)), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        bar = tqdm(tensors, desc="Converting", unit="tensor", leave=False, disable=None)
        for done, (file, key, shape) in enumerate(bar, 1):
            report("Preparing the language model", done, len(tensors))
            with safe_open(file, framework="numpy") as source:
                values = source.get_tensor(key).astype(np.float32)
            if heads := ROTARY.get(key.split(".")[-2]):
                values = values[_paired_rows(len(values), config[heads])]
            writer.write_tensor_data(gguf.quantize(values, _storage(key, shape, family)))
    finally:
        writer.close()


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def _tensors(folder: Path) -> Iterator[tuple[Path, str, list[int]]]:
    for file in sorted(folder.glob("model*.safetensors")):
        with safe_open(file, framework="numpy") as source:
            for key in source.keys():  # noqa: SIM118  (not a dict)
                yield file, key, source.get_slice(key).get_shape()


def _storage(key: str, shape: list[int], family: Family) -> gguf.GGMLQuantizationType:
    if len(shape) == 1:
        return gguf.GGMLQuantizationType.F32
    # The embeddings are the output layer too, where rounding does most harm.
    return gguf.GGMLQuantizationType["Q8_0" if "embed_tokens" in key else family.quantisation]


def _paired_rows(rows: int, heads: int) -> list[int]:
    """The source keeps the two halves of each head apart; llama.cpp wants row i next to row i + half."""
    half = rows // heads // 2
    return [start + i + side for start in range(0, rows, 2 * half) for i in range(half) for side in (0, half)]


def _write_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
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


def _write_tokenizer(writer: gguf.GGUFWriter, folder: Path, family: Family) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    by_id = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        by_id[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(by_id[number] for number in range(len(by_id))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.word_splitter)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.chat_template = family.chat_template or special.chat_template
    special.add_to_gguf(writer)
