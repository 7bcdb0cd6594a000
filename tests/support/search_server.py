"""Perplexity's search API on loopback. Requests and replies go through the SDK's own types."""

import json
import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from perplexity.generated.api import ApiSearchPageOutput, ApiSearchRequestInput, ApiSearchResponseOutput

KEY = "pplx-for-tests-only"


class SearchServer(ThreadingHTTPServer):
    """Answers with `pages`, once the (status, body) pairs in `script` are used up. It applies no filter."""

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = list(pages)
        self.script = []
        self.requests = []
        self.answering = threading.Event()  # clear it to make the server hang
        self.answering.set()

    def reply(self, path, authorization, body):
        if path != "/search":
            return 404, "{}"
        if authorization != f"Bearer {KEY}":
            return 401, json.dumps({"error": {"message": f"Invalid API key: {authorization}"}})
        try:
            request = ApiSearchRequestInput.model_validate_json(body)
            for day in filter(None, (request.search_before_date_filter, request.last_updated_before_filter)):
                datetime.strptime(day, "%m/%d/%Y")
            if not 1 <= (request.max_results or 10) <= 20:
                raise ValueError("max_results")
        except ValueError as error:
            return 422, json.dumps({"error": {"message": str(error)}})
        self.requests.append(request)
        self.answering.wait()
        if self.script:
            return self.script.pop(0)
        results = [ApiSearchPageOutput(**page) for page in self.pages[: request.max_results]]
        return 200, ApiSearchResponseOutput(id="search-1", results=results).model_dump_json()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text = self.server.reply(self.path, self.headers["Authorization"], body)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def search_server(monkeypatch, pages=()):
    """A running server, with the environment pointed at it. A page has a title, url, snippet and perhaps dates."""
    with SearchServer(pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PERPLEXITY_API_KEY", KEY)
        monkeypatch.setenv("PERPLEXITY_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
