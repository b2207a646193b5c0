"""The entry point of `ingest`. Only the module of the command that is run is imported, so the rest cost nothing."""

import io
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from resources.errors import IngestError
from resources.packaged import read_version
from resources.threads import collect_garbage_seldom, log_stacks_on_signals

# Each command's function, or the `Typer` of its subcommands, in this package. One that returns False exits with 1.
_COMMANDS = {
    "init": ("config:write_config", "Write a commented ingest.yaml, and a JSON Schema for your editor."),
    "add": ("add:add_source", "Read a price list or an API's first page, propose its source, and show the first rows."),
    "schema": ("config:print_schema", "Print the config's JSON Schema."),
    "preview": ("preview:show_preview", "Show the first page as parsed, and store none of it."),
    "doctor": ("doctor:examine", "Check the config, the database and each credential, and say what to fix."),
    "sweep": ("sweep:sweep", "Start or resume a sweep through Dagster, and stay until it is complete."),
    "up": ("serve:serve_config", "Run the UI, the schedules, the sensors and the health endpoints on your config."),
    "demo": ("serve:demo_app", "Run the UI on simulated suppliers, in an embedded database of their own."),
    "status": (
        "status:show_status",
        "Show every partition, and the backlog of codes. Exits with 1 on stale data or an error.",
    ),
    "reset": ("repairs:reset", "Drop an unfinished sweep's cursor, so that it starts again from page 1."),
    "approve": ("repairs:approve", "Publish the changes that the audit has held."),
    "reject": ("repairs:reject", "Drop the changes that the audit has held."),
    "undo": ("repairs:undo", "Take back the last sweep that changed anything. It says what will change, and asks."),
    "replay": ("repairs:replay", "Store the quarantined records that today's mapping can read."),
    "pause": ("repairs:pause", "Stop a source's sweeps. Its alerts of staleness give way to a daily reminder."),
    "unpause": ("repairs:unpause", "Let a paused source go on from where it stopped."),
    "prune": ("foreground:prune", "Delete the records and runs that are older than `retention`, as is done nightly."),
    "alerts": ("doctor:alerts_app", "Try the alert URLs."),
    "show": ("show:show_product", "Print a product's offers, how their prices were worked out, and their history."),
    "quote": ("quote:quote_file", "Find the cheapest supplier that has enough, for each line of a buyer's list."),
    "export": ("export:export", "Save a view as a file."),
    "changes": ("changes:changes", "Print the changes to products, prices and stock, in order, as JSON lines."),
    "sources": ("sources:app", "Rename or remove what is stored under a source's name."),
    "codes": ("codes:app", "Import, check, verify and look up marking codes."),
    "db": ("db:app", "Connect to the database, share it, back it up, or stop the embedded one."),
    "webserver": ("serve:run_webserver", "Run the UI alone."),
    "daemon": ("serve:run_daemon", "Run the schedules, the sensors and the run queue alone. Run only one."),
    "worker": ("serve:run_worker", "Take runs from the broker in the config's `celery` block."),
    "health": (
        "serve:run_health",
        "Serve the status page and the metrics. Alert if the daemon or the database is down.",
    ),
}
_PANELS = dict.fromkeys(("webserver", "daemon", "worker", "health"), "The parts of `up`, one to a process")


class _LazyGroup(TyperGroup):
    """Its own help is written from the summaries alone."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, (_, summary) in _COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary, rich_help_panel=_PANELS.get(name)))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        ctx.meta["is_listing"] = True
        super().format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS or ctx.meta.get("is_listing"):
            return super().get_command(ctx, cmd_name)
        target, summary = _COMMANDS[cmd_name]
        module, _, attribute = target.partition(":")
        found, holder = getattr(import_module(f"{__package__}.{module}"), attribute), typer.Typer()
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name, help=summary)
        else:
            holder.command(cmd_name, help=summary)(found)
        return typer.main.get_group(holder).commands[cmd_name]


def _exit_on_failure(is_well: bool | None, **_: object) -> None:
    if is_well is False:
        raise typer.Exit(1)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"supplier-ingestion {read_version()}")
        raise typer.Exit


app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,  # They can show local variables, and so secrets.
)


@app.callback(cls=_LazyGroup, no_args_is_help=True, result_callback=_exit_on_failure)
def ingest(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Keeps PostgreSQL true to suppliers and the marking registry, as INGEST_CONFIG or ./ingest.yaml declares."""


def main() -> None:
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    log_stacks_on_signals()
    try:
        app()
    except IngestError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
