"""Serves pages that are already encoded, so that it costs every client the same: next to nothing.

It runs as a process of its own, with a folder of pages and a delay in seconds, and prints its URL.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder: Path, delay_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.delay_seconds = delay_seconds
        self.arrivals: list[float] = []


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/arrivals":
            body = json.dumps(self.server.arrivals).encode()
        else:
            self.server.arrivals.append(time.monotonic())
            page = self.server.folder / f"{int(parse_qs(url.query)['page'][0])}.json"
            body = page.read_bytes() if page.exists() else b'{"items": []}'  # A sweep looks past the stated end.
            time.sleep(self.server.delay_seconds)
        self.send_response(200)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


if __name__ == "__main__":
    server = Server(Path(sys.argv[1]), float(sys.argv[2]))
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
