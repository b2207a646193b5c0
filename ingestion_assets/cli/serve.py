"""Servers in the foreground: `ingest up` and `ingest demo`, and each part alone for a supervisor that restarts it."""

import os
import shlex
import socket
import sys
import threading
import uuid
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from ingestion_assets.cli.console import connect, find_environment, stderr, stdout
from ingestion_assets.demo.hosting import ORDER, host_demo
from ingestion_assets.demo.outage import demo_break_supplier, demo_mend_supplier, demo_send_bad_prices
from ingestion_assets.operations.alerts import check_target
from ingestion_assets.operations.health.inspection import Inspector
from ingestion_assets.web.server import serve_health
from resources.config.loader import load_broker_url, load_config, load_operations
from resources.config.settings import STATUS_URL_VARIABLE, UI_URL_VARIABLE
from resources.database.engine import find_database_url
from resources.errors import ConfigError, DatabaseError, IngestError
from resources.runtime.access import BEHIND_PROXY_VARIABLE, check_address
from resources.runtime.supervisor import QUIET, catch_signals, start_module, stop_children, track_children
from resources.settings.environment import Environment
from resources.threads import run_in_background

_RESTART_SECONDS = 15
_FIRST_DEMO_SOURCE = "demo_lamps"
_LAUNCH = "resources.runtime.launch"
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}

_Port = Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")]
_Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs `web.users`.")]
_BehindProxy = Annotated[bool, typer.Option("--behind-proxy", help="A proxy in front does the login.")]

demo_app = typer.Typer()


def serve_config(
    port: _Port = 3000,
    host: _Host = "127.0.0.1",
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the one after the UI's.")
    ] = None,
    behind_proxy: _BehindProxy = False,
) -> None:
    config = load_config(Environment.load())
    _check_access(config.environment, host, behind_proxy)
    for partition in {(partition.source, partition.credential): partition for partition in config.partitions}.values():
        try:
            config.sources[partition.source].get_credential(partition.credential)
        except ConfigError as error:
            stderr.print(f"Warning: {error}", style="yellow")
    for number, url in enumerate(config.operations.settings.alerts, 1):
        if mistake := check_target(url):
            stderr.print(f"Warning: alert URL {number} gets nothing. {mistake}", style="yellow")
    _serve(
        config.environment, host, port, health_port, lambda url: stdout.print(f"The UI is at {url}. Ctrl-C stops it.")
    )


@demo_app.callback(invoke_without_command=True)
def serve_demo(
    context: typer.Context, port: _Port = 3000, host: _Host = "127.0.0.1", behind_proxy: _BehindProxy = False
) -> None:
    if context.invoked_subcommand:
        return
    environment = Environment.load()
    is_new = not environment.for_demo().config_path.exists()
    demo = host_demo(environment)
    _check_access(demo, host, behind_proxy)
    prefix = "" if environment.is_unconfigured else f"INGEST_CONFIG={shlex.quote(str(demo.config_path))} "

    def announce(url: str) -> None:
        stdout.print(
            f"The demo is at {url}/assets. Its suppliers are simulators, and their first sweeps are starting.\n"
            f"Watch them all on the status page, {os.environ[STATUS_URL_VARIABLE]}.\n"
            f"In another terminal, try `{prefix}ingest status` or `{prefix}ingest db shell`.\n"
            "To see an alert here, run `ingest demo break`. Then `ingest demo mend` brings the recovery.\n"
            f"Once prices are in, find the cheapest suppliers with `{prefix}ingest quote {shlex.quote(str(ORDER))}`.\n"
            "Ctrl-C stops the UI, and `ingest db stop` the database."
        )
        if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(os.environ[STATUS_URL_VARIABLE])

    _serve(demo, host, port, None, announce, first_source=_FIRST_DEMO_SOURCE if is_new else None)


@demo_app.command("break")
def break_supplier() -> None:
    """Take the supplier of demo_lamps down, to see an alert."""
    print(demo_break_supplier())


@demo_app.command("bad-prices")
def send_bad_prices() -> None:
    """Make every price of demo_sheet 100 times too low, to see a hold."""
    print(demo_send_bad_prices())


@demo_app.command("mend")
def mend_supplier() -> None:
    """Bring demo_lamps back and mend the prices of demo_sheet, to see the recoveries."""
    print(demo_mend_supplier())


def run_health(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3001,
    host: _Host = "127.0.0.1",
    behind_proxy: _BehindProxy = False,
) -> None:
    environment, stop = find_environment(), catch_signals()
    _check_access(environment, host, behind_proxy)
    with _listen(host, port, "--port") as listener, serve_health(environment, listener):
        _announce_health(host, listener)
        stop.wait()


def _check_access(environment: Environment, host: str, is_behind_proxy: bool) -> None:
    os.environ[BEHIND_PROXY_VARIABLE] = "1" * is_behind_proxy
    check_address(host, environment)
    for key, variable in load_operations(environment).unset_variables.items():
        if key.startswith("web."):
            stderr.print(
                f"Warning: {key} needs {variable}, which is not set, so that user cannot log in.", style="yellow"
            )


def _serve(
    environment: Environment,
    host: str,
    port: int,
    health_port: int | None,
    announce: Callable[[str], None],
    first_source: str | None = None,
) -> None:
    """`first_source` is swept while Dagster starts, so that the UI opens on some data."""
    _listen(host, port, "--port").close()
    os.environ[UI_URL_VARIABLE] = _format_url(host, port)
    stop = catch_signals()
    try:
        with _listen_for_health(host, port, health_port) as listener:
            os.environ[STATUS_URL_VARIABLE] = _format_url(host, listener.getsockname()[1])
            with connect(environment), serve_health(environment, listener) as inspector:
                _announce_health(host, listener)
                if first_source:
                    sweep = start_module(environment, "ingestion_assets.cli", "sweep", first_source)
                    run_in_background(sweep.wait)  # Or it would stay as a zombie.
                _supervise(environment, host, port, inspector, stop, announce)
    finally:
        stop_children()


def _supervise(
    environment: Environment,
    host: str,
    port: int,
    inspector: Inspector,
    stop: threading.Event,
    announce: Callable[[str], None],
) -> None:
    """Keep Dagster and the embedded database up. A restart waits, so that the watchdog tells of the death."""
    stdout.print("Starting Dagster…", style="dim")
    command = (_LAUNCH, "dagster", "dev", "--host", host, "--port", str(port), *QUIET)
    dagster, is_announced = start_module(environment, *command), False
    while not stop.wait(2 if is_announced else 0.2):
        track_children()
        if is_announced:
            _revive_database(environment)
        if dagster.poll() is not None:
            if not is_announced:
                raise IngestError("Dagster stopped by itself. Its last words are above.")
            stderr.print(f"Dagster stopped by itself. It starts again in {_RESTART_SECONDS} s.", style="red")
            inspector.is_dagster_down = True
            stop_children()
            if not stop.wait(_RESTART_SECONDS):
                dagster = start_module(environment, *command)
        elif (inspector.is_dagster_down or not is_announced) and _is_listening(_LOOPBACK.get(host, host), port):
            if not is_announced:
                announce(_format_url(host, port))
            is_announced, inspector.is_dagster_down = True, False


def _listen_for_health(host: str, ui_port: int, port: int | None) -> socket.socket:
    """Unless a port is asked for, the one after the UI's if it is free."""
    if port is None and ui_port < 65535:
        with suppress(ConfigError):
            return _listen(host, ui_port + 1, "--health-port")
    return _listen(host, port or 0, "--health-port")


def _listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ConfigError(f"It cannot listen on {host}:{port}: {cause}. Choose another {flag} or --host.") from None


def _announce_health(host: str, listener: socket.socket) -> None:
    url = _format_url(host, listener.getsockname()[1])
    stdout.print(f"The status page is at {url}. Health is at {url}/readyz, beside /healthz and /metrics.")


def _format_url(host: str, port: int) -> str:
    address = _LOOPBACK.get(host, host)
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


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


def run_webserver(port: _Port = 3000, host: _Host = "127.0.0.1", behind_proxy: _BehindProxy = False) -> None:
    _check_access(Environment.load(), host, behind_proxy)
    _run("The webserver", _LAUNCH, "dagster_webserver", "--host", host, "--port", str(port), *QUIET)


def run_daemon() -> None:
    from resources.runtime.private_api import DAEMON_MODULE  # The other parts start without importing Dagster.

    _run("The daemon", _LAUNCH, DAEMON_MODULE, "run", *QUIET)


def run_worker(runs: Annotated[int, typer.Option(min=1, max=100, help="How many it takes at once.")] = 5) -> None:
    environment = Environment.load()
    if not load_broker_url(environment):
        raise ConfigError(f"{environment.config_path} has no `celery` block. Add one with its `broker`.")
    options = [f"--concurrency={runs}", f"--hostname=ingest-{uuid.uuid4().hex[:8]}@%h", "--without-mingle"]
    _run("The worker", "celery", "--app=resources.remote.worker", "worker", "--queues=dagster", *options)


def _run(name: str, *arguments: str) -> None:
    environment, stop = Environment.load(), catch_signals()
    try:
        with connect(environment):
            process = start_module(environment, *arguments)
        while not stop.wait(1):
            track_children()
            if process.poll() is not None:
                raise IngestError(f"{name} stopped by itself. Its last words are above.")
    finally:
        stop_children()
