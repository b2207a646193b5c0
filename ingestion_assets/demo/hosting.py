"""Keeps the simulators up for as long as any process of the demo lives, and no longer.

Under a bare `dagster dev` no process is ours alone. So each process that loads the demo stands by, and whichever
holds a file lock serves.
"""

import re
import socket
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from resources.files.local import replacing
from resources.settings.environment import Environment

ORDER = Path(__file__).with_name("order.csv")
"""A buyer's list of the demo's goods."""

_TEMPLATE = Path(__file__).with_name("ingest.yaml")


def host_demo(environment: Environment) -> Environment:
    """Write the demo's config, see that its simulators are served, and return its environment."""
    demo = environment.for_demo()
    demo.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _stand_by(demo.config_path)
    return demo


@cache
def _stand_by(config_path: Path) -> None:
    folder = config_path.parent
    folder.mkdir(exist_ok=True)
    serving = FileLock(folder / "serving.lock", thread_local=False)
    listeners = []
    with FileLock(folder / "setup.lock"), suppress(Timeout):
        serving.acquire(blocking=False)
        listeners = _listen(config_path)
    threading.Thread(target=_serve, args=(serving, listeners, config_path), daemon=True, name="simulators").start()


def _listen(config_path: Path) -> list[socket.socket]:
    """Open a port for each simulator, since a port has one request budget, and write the config that names them."""
    earlier = config_path.read_text(encoding="utf-8") if config_path.exists() else ""
    ports = {name: int(port) for port, name in re.findall(r"://127\.0\.0\.1:(\d+)/(\w+)", earlier)}
    listeners = []

    def open_port(match: re.Match[str]) -> str:
        try:  # The same port as before if it is free, because a new base_url restarts unfinished sweeps.
            listeners.append(socket.create_server(("127.0.0.1", ports.get(match[1], 0))))
        except OSError:
            listeners.append(socket.create_server(("127.0.0.1", 0)))
        return f"127.0.0.1:{listeners[-1].getsockname()[1]}/{match[1]}"

    config = re.sub(r"SIMULATOR/(\w+)", open_port, _TEMPLATE.read_text(encoding="utf-8"))
    with replacing(config_path) as draft:
        draft.write_text(config, encoding="utf-8")
    return listeners


def _serve(serving: BaseFileLock, listeners: list[socket.socket], config_path: Path) -> None:
    if not listeners:
        serving.acquire(poll_interval=0.2)
        listeners = _listen(config_path)
    # Most processes only ever stand by, and need not pay for these imports.
    from ingestion_assets.demo.registry import make_code, write_demo_scan, write_demo_upd
    from ingestion_assets.demo.simulator import build_server
    from ingestion_assets.demo.suppliers import build_suppliers

    drop = config_path.with_name("drop")
    if not drop.exists():
        drop.mkdir()
        (drop / "first-codes.txt").write_text("".join(f"{make_code(number)}\n" for number in range(10_000)))
        (drop / "delivery.xml").write_bytes(write_demo_upd())
        config_path.with_name("scanned.txt").write_bytes(write_demo_scan())
    build_server(build_suppliers(config_path.parent)).run(listeners)
