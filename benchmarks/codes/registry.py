"""A registry in a process of its own, with items of about 750 bytes. The day is the first part of the path."""

import gc
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import httpx
import msgspec

from benchmarks.codes.goods import BOX_CODES, DAYS_BETWEEN_CHANGES, STATES, find_state, name_box, name_product
from benchmarks.harness import REPOSITORY
from ingestion_assets.demo.simulator import RateLimit
from resources.registry.settings import Marking, MarkingSettings

_PERIOD = 3 * DAYS_BETWEEN_CHANGES  # Of find_state, in its noise.


class Request(NamedTuple):
    at: float
    codes: int
    reply_bytes: int
    is_admitted: bool


@dataclass(frozen=True)
class Registry:
    url: str
    is_limited: bool

    def configure(self, day: int, **settings: float) -> Marking:
        """The product's defaults, less its rate limit if the registry has none."""
        rate = {} if self.is_limited else {"rate_rps": 100_000}
        given = {"base_url": f"{self.url}/{day}", "auth": {"type": "token", "token": "benchmark-token"}}
        given |= rate | settings
        return Marking(MarkingSettings.model_validate(given), ZoneInfo("Europe/Moscow"), Path("ingest.yaml"), {}, {})

    def take_requests(self) -> list[Request]:
        """Those since the last call."""
        return [Request(*request) for request in httpx.get(self.url, trust_env=False).json()]


@contextmanager
def run_registry(*, rate_rps: int = 0, latency_seconds: float = 0) -> Iterator[Registry]:
    command = [sys.executable, "-m", "benchmarks.codes.registry", str(rate_rps), str(latency_seconds)]
    with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Registry(f"http://127.0.0.1:{int(process.stdout.readline())}", is_limited=bool(rate_rps))
        finally:
            process.terminate()


@cache
def _spell_fields(gtin: bytes) -> list[bytes]:
    """For each state, all that an item says after the code and its box, and a comma."""
    return [
        msgspec.json.encode(
            {
                "gtin": gtin.decode(),
                "productName": name_product(gtin.decode()),
                "productGroup": "radio",
                "productGroupId": 28,
                "brand": "Пример",
                "tnVedEaes": "9405110032",
                "tnVedEaesGroup": "9405",
                "emissionDate": "2026-01-12T08:15:30.120Z",
                "introducedDate": "2026-01-20T10:00:00.000Z",
                "emissionType": "LOCAL",
                "generalPackageType": "UNIT",
                "packageType": "UNIT",
                "producerInn": "0000000001",
                "producerName": 'ООО "Световые системы"',
                "ownerInn": owner_inn,
                "ownerName": owner_name,
                "status": status,
                "statusEx": status_ex or "EMPTY",
                "markWithdraw": False,
                **({"withdrawReason": reason} if reason else {}),
            }
        )[1:]
        + b"},"
        for status, status_ex, owner_inn, owner_name, reason in STATES
    ]


@cache
def _list_states(day: int) -> list[int]:
    return [find_state(noise, day) for noise in range(_PERIOD)]


@lru_cache(maxsize=1_000_000)
def _prepare_item(code: bytes) -> tuple[bytes, list[bytes], int]:
    """Kept, so that the registry takes as little as it can of the cores that both sides need."""
    box = name_box(int(code[24:], 16) // BOX_CODES).encode()
    start = b'{"cisInfo":{"requestedCis":"%b","cis":"%b","parent":"%b",' % (code, code, box)
    return start, _spell_fields(code[2:16]), int(code[19:24], 16) % _PERIOD


def _answer(codes: list[bytes], day: int) -> bytes:
    states, parts = _list_states(day), [b"["]
    for start, endings, noise in map(_prepare_item, reversed(codes)):
        parts += start, endings[states[noise]]
    parts[-1] = parts[-1][:-1] + b"]"
    return b"".join(parts)


def _serve(rate_rps: int, latency_seconds: float) -> None:
    limit, lock = RateLimit(rate_rps, 1) if rate_rps else RateLimit(1, 0), threading.Lock()
    requests: list[Request] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._reply(200, json.dumps(requests).encode())
            requests.clear()

        def do_POST(self) -> None:
            with lock:
                at, is_admitted = time.monotonic(), limit.admit()
            codes = self.rfile.read(int(self.headers["Content-Length"])).split(b'"')[1::2]
            body = _answer(codes, int(self.path.split("/")[1])) if is_admitted else b"{}"
            requests.append(Request(at, len(codes), len(body), is_admitted))
            time.sleep(max(at + latency_seconds - time.monotonic(), 0))
            self._reply(200 if is_admitted else 429, body)

        def _reply(self, status: int, body: bytes) -> None:
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        gc.disable()  # It would stall every request to walk the cache.
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]))
