"""Text to unit vectors, by a small local model or by OpenAI's."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tools_index.spec import ToolError

if TYPE_CHECKING:
    import numpy as np

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_OPENAI_MODEL = "text-embedding-3-small"
_MAX_TOKENS = 256
_BATCH_TOKENS = 1024  # small batches are as fast on a CPU, and keep the peak of memory low


class Embedder(Protocol):
    """Both methods give one float32 row of length 1 for each text."""

    @property
    def name(self) -> str: ...

    def embed_queries(self, texts: Sequence[str]) -> np.ndarray: ...

    def embed_passages(self, texts: Sequence[str]) -> np.ndarray: ...


@dataclass(frozen=True)
class _Family:
    """How a family of models was trained to be used."""

    query_prefix: str = ""
    passage_prefix: str = ""
    first_token: bool = False  # pools by the first token, not by the mean


_FAMILIES = {
    "e5-": _Family("query: ", "passage: "),
    "bge-": _Family("Represent this sentence for searching relevant passages: ", first_token=True),
    "arctic-embed": _Family("Represent this sentence for searching relevant passages: ", first_token=True),
}


@lru_cache(maxsize=4)
def load_embedder(name: str | None = None) -> Embedder:
    """`local`, `local:HUB/REPO`, `local:FOLDER`, `openai` or `openai:MODEL`. Nothing is loaded before first use."""
    kind, _, model = (name or "local").partition(":")
    if kind == "local":
        return LocalEmbedder(model or DEFAULT_MODEL)
    if kind == "openai":
        return OpenAIEmbedder(model or DEFAULT_OPENAI_MODEL)
    raise ToolError(f"Unknown embedder {name!r}. Use local, local:HUB/REPO, local:FOLDER, openai or openai:MODEL.")


class LocalEmbedder:
    """An ONNX sentence encoder: a repository or folder with `onnx/model.onnx` and `tokenizer.json`."""

    def __init__(self, model: str) -> None:
        self.name = f"local:{model}"
        self._model = model
        self._family = next((family for mark, family in _FAMILIES.items() if mark in Path(model).name), _Family())
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    def embed_queries(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed([self._family.query_prefix + text for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed([self._family.passage_prefix + text for text in texts])

    def _embed(self, texts: list[str]) -> np.ndarray:
        import numpy as np

        if not texts:
            return np.zeros((0, self._embed([""]).shape[1]), dtype=np.float32)
        tokenizer, session = self._load()
        tokens = [tokenizer.encode(text.encode(errors="replace").decode()).ids for text in texts]
        # Texts of like length go together, so that little of the work is padding.
        order = sorted(range(len(texts)), key=lambda row: -len(tokens[row]))
        batches, done = [], 0
        while done < len(order):
            rows = order[done : done + _BATCH_TOKENS // len(tokens[order[done]])]
            batches.append(self._encode(session, [tokens[row] for row in rows]))
            done += len(rows)
        return _unit(np.concatenate(batches)[np.argsort(order)])

    def _encode(self, session: Any, tokens: list[list[int]]) -> np.ndarray:
        import numpy as np

        ids = np.zeros((len(tokens), len(tokens[0])), dtype=np.int64)
        mask = np.zeros_like(ids)
        for row, text in enumerate(tokens):
            ids[row, : len(text)], mask[row, : len(text)] = text, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})[0]
        return states[:, 0] if self._family.first_token else (states * mask[:, :, None].astype(np.float32)).sum(axis=1)

    def _load(self) -> tuple[Any, Any]:
        with self._lock:
            if self._loaded is None:
                import onnxruntime
                from tokenizers import Tokenizer

                options = onnxruntime.SessionOptions()
                options.enable_cpu_mem_arena = False
                options.log_severity_level = 3
                # Idle threads that spin would take the cores from the language model.
                options.add_session_config_entry("session.intra_op.allow_spinning", "0")
                words, weights = self._file("tokenizer.json"), self._file("onnx/model.onnx")
                try:
                    tokenizer = Tokenizer.from_file(words)
                    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
                except Exception as error:  # both libraries raise bare exceptions
                    raise ToolError(
                        f"The embedding model in {Path(words).parent} is damaged ({error}). "
                        "Delete that folder to download it again, or choose another with --embedder.",
                        "unavailable",
                    ) from error
                tokenizer.no_padding()
                tokenizer.enable_truncation(_MAX_TOKENS)
                self._loaded = tokenizer, session
            return self._loaded

    def _file(self, name: str) -> str:
        folder = Path(self._model).expanduser()
        if folder.is_dir():
            if not (folder / name).is_file():
                raise ToolError(f"The embedding model's folder {folder} has no {name}.")
            return str(folder / name)
        if cached := _in_hub_cache(self._model, name):
            return str(cached)
        from huggingface_hub import hf_hub_download

        try:
            return hf_hub_download(self._model, name)
        except Exception as error:  # the hub's own errors, and those of whichever HTTP client it uses
            raise ToolError(
                f"Could not download {name} of the embedding model {self._model} ({type(error).__name__}). "
                "Check the name and the network, or point --embedder local:FOLDER at a copy.",
                "unavailable",
            ) from error


class OpenAIEmbedder:
    """OpenAI's embeddings, or those of the server that `OPENAI_BASE_URL` names."""

    def __init__(self, model: str) -> None:
        self.name = f"openai:{model}"
        self._model = model

    def embed_queries(self, texts: Sequence[str]) -> np.ndarray:
        return self.embed_passages(texts)

    def embed_passages(self, texts: Sequence[str]) -> np.ndarray:
        import numpy as np
        import openai

        if not os.environ.get("OPENAI_API_KEY"):
            raise ToolError(f"The embedder {self.name} needs OPENAI_API_KEY. Set it, or use local.", "missing_key")
        texts = [text[:8000] or " " for text in texts]
        rows: list[list[float]] = []
        try:
            with openai.OpenAI(timeout=60) as client:
                for start in range(0, len(texts), 128):
                    reply = client.embeddings.create(model=self._model, input=texts[start : start + 128])
                    rows += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        except openai.AuthenticationError:
            # The server's message quotes part of the key.
            raise ToolError(
                "OpenAI refused OPENAI_API_KEY. Check it, or use --embedder local.", "unauthorised"
            ) from None
        except openai.OpenAIError as error:
            raise ToolError(f"The embedder {self.name} failed: {error} Try --embedder local.", "unavailable") from error
        return _unit(np.array(rows)) if rows else np.zeros((0, 0), dtype=np.float32)


def _in_hub_cache(repository: str, name: str) -> Path | None:
    """By the cache's documented layout: importing the hub's own look-up takes a sixth of a cold search."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    try:
        file = folder / "snapshots" / (folder / "refs" / "main").read_text(encoding="utf-8").strip() / name
    except (OSError, ValueError):
        return None
    return file if file.is_file() else None


def _unit(vectors: np.ndarray) -> np.ndarray:
    import numpy as np

    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)
