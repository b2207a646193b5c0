"""A supplier on loopback whose every answer a test decides."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    params: dict
    headers: dict
    body: bytes
    at: float
    target: str
    """The path and the query, as they were sent."""

    @property
    def page(self):
        return int(self.params.get("page", 1))


@dataclass
class Answer:
    """A body is JSON to encode, text or bytes to send as they are, or an iterator of bytes."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Supplier:
    def __init__(self, tls=None):
        self.requests = []
        self.answer = lambda request: Answer(status=404)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.supplier = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, *pages, **envelope):
        """Numbered pages under `items`, then empty ones. A string is a SKU, and an `Answer` replaces a page."""

        def answer(request):
            page = pages[request.page - 1] if request.page <= len(pages) else []
            return page if isinstance(page, Answer) else {"items": make_records(page), **envelope}

        self.answer = answer
        self.requests.clear()

    @property
    def requested_pages(self):
        return [request.page for request in self.requests]


def make_records(items):
    return [{"art": item, "title": f"Product {item}"} if isinstance(item, str) else item for item in items]


def make_skus(count, start=0):
    return [f"P{number:04}" for number in range(start, start + count)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        params = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, params, self.headers, body, time.monotonic(), self.path)
        self.server.supplier.requests.append(request)
        answer = self.server.supplier.answer(request)
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        body = json.dumps(answer.body) if isinstance(answer.body, dict | list) else answer.body
        body = body.encode() if isinstance(body, str) else body
        length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in (length | answer.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass
