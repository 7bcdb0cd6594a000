import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tools_index import ToolError
from tools_index.embedding import load_embedder


@pytest.fixture
def server(word_embedder, monkeypatch):
    """An embeddings API on loopback, which accepts one key."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            rows = word_embedder().embed_queries(texts).tolist()
            body = {"data": [{"index": at, "embedding": row} for at, row in reversed(list(enumerate(rows)))]}
            known = self.headers["Authorization"] == "Bearer right"
            self.send_response(200 if known else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body if known else {"error": {"message": "Bad key sk-wrong"}}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{running.server_port}/v1")
        yield
        running.shutdown()


def test_an_index_can_be_built_and_searched_through_an_embeddings_api(openbb, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "right")
    index = openbb.load(embedder="openai")
    assert [(match.name, match.weak) for match in index.rank("inflation", 1)] == [("economy.cpi", False)]


def test_a_missing_or_refused_key_is_named_before_openbb_loads(openbb, server, monkeypatch):
    with pytest.raises(ToolError, match="needs OPENAI_API_KEY"):
        openbb.load(embedder="openai")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong")
    with pytest.raises(ToolError, match="refused OPENAI_API_KEY") as caught:
        openbb.load(embedder="openai")
    assert "sk-wrong" not in str(caught.value)
    assert openbb.scans == 0


def test_a_text_has_the_same_vector_in_any_batch(index):
    texts = ["net income", "a much longer sentence about the yield curve " * 40, "", "oil \ud800"]
    together = index.embedder.embed_passages(texts)
    alone = np.concatenate([index.embedder.embed_passages([text]) for text in texts])
    assert together == pytest.approx(alone, abs=1e-4)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1)


def test_a_wrong_embedder_gets_an_error_that_names_the_cause(tmp_path):
    with pytest.raises(ToolError, match="Unknown embedder"):
        load_embedder("word2vec")
    with pytest.raises(ToolError, match=r"has no tokenizer\.json"):
        load_embedder(f"local:{tmp_path}").embed_queries(["price"])
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (tmp_path / name).write_text("cut off")
    with pytest.raises(ToolError, match="is damaged"):
        load_embedder(f"local:{tmp_path}").embed_queries(["price"])
