"""Commands that run servers."""

from typing import Annotated

import typer

from ingestion_assets.cli.console import Host, Port

app = typer.Typer()
demo = typer.Typer()
app.add_typer(demo, name="demo")

_APART = "The parts of `up`, one to a process"


@demo.callback(invoke_without_command=True)
def run_demo(context: typer.Context, port: Port = 3000, host: Host = "127.0.0.1") -> None:
    """Run the UI on simulated suppliers, in an embedded database of their own."""
    if context.invoked_subcommand is None:
        from ingestion_assets.cli.serve import serve_demo

        serve_demo(host, port)


@demo.command("break")
def break_supplier() -> None:
    """Take the supplier of demo_lamps down, to see an alert."""
    from ingestion_assets.demo.outage import demo_break_supplier

    print(demo_break_supplier())


@demo.command("bad-prices")
def send_bad_prices() -> None:
    """Make every price of demo_sheet 100 times too low, to see a hold."""
    from ingestion_assets.demo.outage import demo_send_bad_prices

    print(demo_send_bad_prices())


@demo.command("mend")
def mend_supplier() -> None:
    """Bring demo_lamps back and mend the prices of demo_sheet, to see the recoveries."""
    from ingestion_assets.demo.outage import demo_mend_supplier

    print(demo_mend_supplier())


@app.command()
def up(
    port: Port = 3000,
    host: Host = "127.0.0.1",
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the one after the UI's.")
    ] = None,
) -> None:
    """Run the UI, the schedules, the sensors and the health endpoints on your config."""
    from ingestion_assets.cli.serve import serve_config

    serve_config(host, port, health_port)


@app.command(rich_help_panel=_APART)
def webserver(port: Port = 3000, host: Host = "127.0.0.1") -> None:
    """Run the UI alone."""
    from ingestion_assets.cli.serve import run_webserver

    run_webserver(host, port)


@app.command(rich_help_panel=_APART)
def daemon() -> None:
    """Run the schedules, the sensors and the run queue alone. Run only one."""
    from ingestion_assets.cli.serve import run_daemon

    run_daemon()


@app.command(rich_help_panel=_APART)
def worker(runs: Annotated[int, typer.Option(min=1, max=100, help="How many it takes at once.")] = 5) -> None:
    """Take runs from the broker in the config's `celery` block."""
    from ingestion_assets.cli.serve import run_worker

    run_worker(runs)


@app.command(rich_help_panel=_APART)
def health(port: Annotated[int, typer.Option(min=1, max=65535)] = 3001, host: Host = "127.0.0.1") -> None:
    """Serve the status page, /healthz, /readyz and /metrics. Alert if the daemon or the database is down."""
    from ingestion_assets.cli.serve import serve_health_alone

    serve_health_alone(host, port)
