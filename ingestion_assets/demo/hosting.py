"""Keeps the simulators up for as long as any process of the demo lives, and no longer.

Under a bare `dagster dev` no process is ours alone. So each process that loads the demo stands by, and whichever
holds a file lock serves.
"""

import socket
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from resources.config.environment import Environment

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
    port_record = folder / "port"
    serving = FileLock(folder / "serving.lock", thread_local=False)
    listener = None
    with FileLock(folder / "setup.lock"):
        with suppress(Timeout):
            serving.acquire(blocking=False)
            listener = _listen_again(port_record)
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            port_record.write_text(str(listener.getsockname()[1]))
            config = _TEMPLATE.read_text(encoding="utf-8").replace("SIMULATORS", f"http://{address}")
            config_path.write_text(config, encoding="utf-8")
        port = int(port_record.read_text())
    threading.Thread(target=_serve, args=(serving, listener, port), daemon=True, name="simulators").start()


def _listen_again(port_record: Path) -> socket.socket:
    """On the last port if it is free, because a new base_url restarts unfinished sweeps."""
    with suppress(OSError, ValueError):
        return socket.create_server(("127.0.0.1", int(port_record.read_text())))
    return socket.create_server(("127.0.0.1", 0))


def _serve(serving: BaseFileLock, listener: socket.socket | None, port: int) -> None:
    serving.acquire(poll_interval=0.2)
    # Most processes only ever stand by, and need not pay for these imports.
    from ingestion_assets.demo.suppliers import build_suppliers
    from ingestion_assets.demo.web import build_server

    build_server(build_suppliers()).run([listener or socket.create_server(("127.0.0.1", port))])
