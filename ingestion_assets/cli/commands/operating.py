"""Commands for the person on call."""

from typing import Annotated

import typer

from ingestion_assets.cli.console import CredentialOption, KindChoice, SourceName

app = typer.Typer()
alerts = typer.Typer(help="Try the alert URLs.", no_args_is_help=True)
app.add_typer(alerts, name="alerts")

_Kind = Annotated[
    KindChoice | None, typer.Option(case_sensitive=False, help="By default both; for `reset`, the catalog.")
]
_Hold = Annotated[
    int | None, typer.Option(metavar="N", help="The number in the alert. A hold that has grown since is refused.")
]
PausedBy = Annotated[str | None, typer.Option(help="Who pauses it. By default, your user name.")]
PauseReason = Annotated[str | None, typer.Option(help="Why, for whoever finds it paused.")]


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False) -> None:
    """Show every partition, and the backlog of codes. Exits with 1 if any is stale."""
    from ingestion_assets.cli.status import show_status

    raise typer.Exit(0 if show_status(as_json=as_json) else 1)


@app.command()
def reset(source: SourceName, kind: _Kind = None, credential: CredentialOption = None) -> None:
    """Drop an unfinished sweep's cursor, so that it starts again from page 1."""
    from ingestion_assets.cli.repairs import run_repair
    from ingestion_assets.sweeps.repairs import reset_sweep

    run_repair(reset_sweep, source, kind, credential)


@app.command()
def approve(source: SourceName, kind: _Kind = None, credential: CredentialOption = None, hold: _Hold = None) -> None:
    """Publish the changes that the audit has held."""
    from ingestion_assets.cli.repairs import decide_hold
    from ingestion_assets.sweeps.repairs import approve_changes

    decide_hold(approve_changes, source, kind, credential, hold)


@app.command()
def reject(source: SourceName, kind: _Kind = None, credential: CredentialOption = None, hold: _Hold = None) -> None:
    """Drop the changes that the audit has held."""
    from ingestion_assets.cli.repairs import decide_hold
    from ingestion_assets.sweeps.repairs import reject_changes

    decide_hold(reject_changes, source, kind, credential, hold)


@app.command()
def undo(
    source: SourceName,
    kind: _Kind = None,
    credential: CredentialOption = None,
    since: Annotated[int | None, typer.Option(metavar="SWEEP_ID", help="That sweep and all later ones.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Take back the last sweep that changed anything. It says what will change, and asks."""
    from ingestion_assets.cli.repairs import run_undo

    run_undo(source, kind, credential, since, is_confirmed=yes)


@app.command()
def replay(source: SourceName, kind: _Kind = None, credential: CredentialOption = None) -> None:
    """Store the quarantined records that today's mapping can read."""
    from ingestion_assets.cli.repairs import run_repair
    from ingestion_assets.sweeps.repairs import replay_quarantine

    run_repair(replay_quarantine, source, kind, credential)


@app.command()
def pause(source: SourceName, reason: PauseReason = None, by: PausedBy = None) -> None:
    """Stop a source's sweeps until `ingest unpause`. Its alerts of staleness give way to a daily reminder."""
    from ingestion_assets.cli.repairs import find_user_name, run_switch
    from ingestion_assets.runs.pauses import pause_source

    run_switch(lambda engine, name: pause_source(engine, name, by or find_user_name(), reason), source)


@app.command()
def unpause(source: SourceName) -> None:
    """Let a paused source go on from where it stopped."""
    from ingestion_assets.cli.repairs import run_switch
    from ingestion_assets.runs.pauses import unpause_source

    run_switch(unpause_source, source)


@app.command()
def prune() -> None:
    """Delete the records and runs that are older than `retention` allows, as is done nightly."""
    from ingestion_assets.cli.prune import prune_now

    prune_now()


@alerts.command("test")
def send_test_alert() -> None:
    """Send a sample message to every URL in `alerts`."""
    from ingestion_assets.cli.alerts import send_sample

    raise typer.Exit(0 if send_sample() else 1)
