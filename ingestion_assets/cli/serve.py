"""`ingest up` and `ingest demo`: Dagster's UI and daemon, in the foreground."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import psutil

from ingestion_assets.cli.context import connect, stderr, stdout
from ingestion_assets.cli.dagster_home import prepare_dagster_home
from ingestion_assets.demo.hosting import host_demo
from resources.config.environment import Environment
from resources.config.loader import load_config
from resources.database.engine import find_database_url
from resources.errors import ConfigError, DatabaseError, IngestError

_SHUTDOWN_SECONDS = 20


def serve_config(host: str, port: int) -> None:
    config = load_config(Environment.load())
    for scope in {(scope.source, scope.credential): scope for scope in config.scopes}.values():
        try:
            config.sources[scope.source].get_credential(scope.credential)
        except ConfigError as error:
            stderr.print(f"Warning: {error}", style="yellow")
    _serve(config.environment, host, port, lambda url: stdout.print(f"The UI is at {url}. Ctrl-C stops it."))


def serve_demo(host: str, port: int) -> None:
    environment = Environment.load()
    demo = host_demo(environment)
    prefix = "" if environment.is_unconfigured else f"INGEST_CONFIG={shlex.quote(str(demo.config_path))} "

    def announce(url: str) -> None:
        stdout.print(
            f"The demo is at {url}/assets. Its suppliers are simulators, and their first sweeps are starting.\n"
            f"In another terminal, try `{prefix}ingest status` or `{prefix}ingest db shell`.\n"
            "Ctrl-C stops the UI, and `ingest db stop` the database."
        )
        if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(f"{url}/assets")

    _serve(demo, host, port, announce)


def _serve(environment: Environment, host: str, port: int, announce: Callable[[str], None]) -> None:
    _check_free(host, port)
    with connect(environment):
        home = prepare_dagster_home(environment)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    stdout.print("Starting Dagster…", style="dim")
    levels = ["--log-level", "warning", "--code-server-log-level", "warning"]
    dagster = subprocess.Popen(
        [sys.executable, "-m", "dagster", "dev", "--host", host, "--port", str(port), *levels],
        cwd=home,
        env={**os.environ, **environment.as_variables(), "DAGSTER_HOME": str(home), "PYTHONWARNINGS": "ignore"},
    )
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    is_announced = False
    try:
        while not stop.wait(2 if is_announced else 0.2):
            if dagster.poll() is not None:
                raise IngestError("Dagster stopped by itself. Its last words are above.")
            if is_announced:
                _revive_database(environment)
            elif is_announced := _is_listening(address, port):
                announce(f"http://{f'[{address}]' if ':' in address else address}:{port}")
    finally:
        _stop_children()


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ConfigError(f"The UI cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from None


def _is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def _revive_database(environment: Environment) -> None:
    """Dagster's processes reconnect by themselves, but none would start an embedded server that has crashed."""
    try:
        find_database_url(environment)
    except DatabaseError as error:
        stderr.print(f"Warning: {error}", style="yellow")


def _stop_children() -> None:
    """`dagster dev` does not pass a signal on to its runs, so each process gets its own."""
    children = psutil.Process().children(recursive=True)
    for number, seconds in ((signal.SIGINT, _SHUTDOWN_SECONDS), (signal.SIGKILL, 5)):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.send_signal(number)
        _, children = psutil.wait_procs(children, timeout=seconds)
