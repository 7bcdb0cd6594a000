"""A BERT encoder in NumPy, so that the calibration can be tried on embedders that are published without ONNX weights.

Only the forward pass is replaced. Tokens, prefixes, batching and pooling are the product's own.
"""

import json
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tools_index.embedding import LocalEmbedder


class BertEmbedder(LocalEmbedder):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.name = f"safetensors:{model}"

    def _load(self) -> tuple[Any, Any]:
        return self._parts

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._file("tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(256)
        config = json.loads(Path(self._file("config.json")).read_text(encoding="utf-8"))
        return tokenizer, Bert(config, load_file(self._file("model.safetensors")))


class Bert:
    """As much of an ONNX session as the embedder uses."""

    def __init__(self, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
        self._config, self._weights = config, weights

    def get_inputs(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name="input_ids"), SimpleNamespace(name="attention_mask")]

    def run(self, _: None, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        ids = inputs["input_ids"]
        word, position, kind = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        states = self._norm(word[ids] + position[: ids.shape[1]] + kind[0], "embeddings")
        hidden = ((1 - inputs["attention_mask"]) * -1e9).astype(np.float32)[:, None, None]
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._linear(self._attend(states, hidden, layer), f"{layer}.attention.output.dense")
            states = self._norm(states + attended, f"{layer}.attention.output")
            wide = self._linear(states, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))  # GELU
            states = self._norm(states + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return [states]

    def _attend(self, states: np.ndarray, hidden: np.ndarray, layer: str) -> np.ndarray:
        shape = (*states.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(states, f"{layer}.attention.self.{part}").reshape(shape).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5 + hidden
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (shares / shares.sum(axis=-1, keepdims=True) @ value).swapaxes(1, 2).reshape(states.shape)

    def _linear(self, states: np.ndarray, name: str) -> np.ndarray:
        flat = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return flat.reshape(*states.shape[:-1], -1)

    def _norm(self, states: np.ndarray, name: str) -> np.ndarray:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
