"""`ingest sweep`: a Dagster run in this process, or a wait for the run that already holds the sweep."""

import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Literal

import dagster as dg
import typer
from rich.text import Text
from sqlalchemy import Engine

from ingestion_assets.cli.console import (
    CredentialOption,
    WorkProgress,
    connect,
    load_config_to_fetch,
    show_progress,
    stderr,
    stdout,
)
from ingestion_assets.cli.foreground import RunFailedError, RunStoppedError, open_instance, run_job
from ingestion_assets.offers.refresh import report_after_sweeps
from ingestion_assets.runs.pauses import require_unpaused
from ingestion_assets.sweeps.defs.runs import (
    Names,
    build_run_config,
    build_tags,
    find_busy_partitions,
    note_cancelled,
    watch_schedules,
)
from ingestion_assets.sweeps.loop import RunOptions, dry_run_sweep
from ingestion_assets.sweeps.repairs import choose_partitions
from ingestion_assets.sweeps.status import AWAITING_CATALOG, PartitionStatus, read_earlier_in_run, read_statuses
from ingestion_assets.sweeps.storage.ledger import read_files
from ingestion_assets.sweeps.summary import SweepSummary
from resources.config.loader import Config
from resources.errors import ConfigError, SweepError
from resources.redaction import printable
from resources.settings.source import Partition
from resources.text import format_count

_POLL_SECONDS = 0.5


def sweep(
    name: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help="A source's name in the config.")] = None,
    kind: Annotated[
        Literal["catalog", "commerce", "all"] | None,
        typer.Option(case_sensitive=False, help="By default the catalog; with --all, both."),
    ] = None,
    credential: CredentialOption = None,
    full: Annotated[bool, typer.Option("--full", help="Ask for everything, not only the changes.")] = False,
    every_source: Annotated[bool, typer.Option("--all", help="Every source, in place of one.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
) -> bool:
    """Returns whether all completed. One failure stops no other sweep."""
    if (name is None) != every_source:
        raise typer.BadParameter("Give a SOURCE, or else --all.")
    kind = kind or ("all" if every_source else "catalog")
    config = load_config_to_fetch()
    partitions, failures = _choose(config, name, None if kind == "all" else kind, credential), 0
    with connect(config.environment) as engine, ExitStack() as stack:
        instance = None if dry_run else stack.enter_context(open_instance(config.environment))
        if instance:
            watch_schedules(instance, engine, config)
        for partition in partitions:
            try:
                if instance:
                    _Sweeper(config, partition, engine, instance, full=full).sweep()
                else:
                    _dry_run(config, partition, engine, full=full)
            except (RunFailedError, SweepError) as error:
                stderr.print(f"Error: {error}", style="red")
                failures += 1
        if instance:
            _report_offers(engine, config, partitions)
    return not failures


def _report_offers(engine: Engine, config: Config, partitions: list[Partition]) -> None:
    comparisons, warnings = report_after_sweeps(engine, config, {partition.source for partition in partitions})
    for comparison in comparisons:
        stdout.print(printable(comparison))
    for warning in warnings:
        stdout.print(printable(warning), style="yellow")


def _choose(config: Config, name: str | None, kind: str | None, credential: str | None) -> list[Partition]:
    """One for each sweep: a file's two kinds are swept together."""
    if name:
        partitions = choose_partitions(config.get_source(name), kind, credential)
    else:
        partitions = [p for p in config.partitions if kind in (None, p.kind) and credential in (None, p.credential)]
    if not partitions:
        raise ConfigError(f"{config.environment.config_path} has nothing of that sort to sweep.")
    return [p for p in partitions if p == next(twin for twin in config.list_twins(p) if twin in partitions)]


def _dry_run(config: Config, partition: Partition, engine: Engine, *, full: bool) -> None:
    require_unpaused(engine, partition.source)
    with stderr.status("") as status:
        options = RunOptions(
            "ingest sweep --dry-run",
            full,
            on_page=lambda sweep: status.update(Text(f"{partition}: {sweep.records:,} records")),
        )
        dry_runs = dry_run_sweep(config.sources[partition.source], partition, engine, options)
    for swept, sweep, outcome in dry_runs:
        records = f"{format_count(sweep.records, 'record')}, {sweep.quarantined:,} of them bad"
        if not (sweep.records or sweep.is_full):
            records = "nothing is new since the last sweep"
        stdout.print(
            f"{swept}, dry run: {records}. It would make {'these changes:' if outcome.effects else 'no change.'}"
        )
        for effect in outcome.effects:
            stdout.print(f"  {effect.describe()}.")
        notes = (
            sweep.message,
            sweep.shortfall or sweep.caveat,
            not sweep.held and sweep.missing and f"{sweep.missing:,} would be missed for the first time, and stay.",
            sweep.held and f"{format_count(sweep.held, 'change')} would be held for approval.",
            *(finding.describe() for finding in outcome.findings),
        )
        for note in filter(None, notes):
            stdout.print(printable(f"  {note}"), style="yellow")
    stdout.print("Nothing was changed.")


class _Sweeper:
    def __init__(
        self, config: Config, partition: Partition, engine: Engine, instance: dg.DagsterInstance, *, full: bool
    ) -> None:
        self._config = config
        self._partition = partition
        self._engine = engine
        self._instance = instance
        self._full = full
        self._has_run = False

    def sweep(self) -> None:
        if self._read_status().awaits_catalog:
            stderr.print(f"{self._partition}: {AWAITING_CATALOG} Sweeping the catalog now.")
            _Sweeper(
                self._config, replace(self._partition, kind="catalog"), self._engine, self._instance, full=False
            ).sweep()
        earlier = self._read_status().completed
        with show_progress(str(self._partition), self._read_progress):
            while True:
                status = self._read_status()
                done = status.completed
                # Another run's incremental sweep will not do for --full. But a file of changes is never full.
                if done and done != earlier and (done.is_full or self._has_run or not self._full):
                    break
                require_unpaused(self._engine, self._partition.source)
                if status.holder:
                    self._follow(status.holder)
                elif status.is_waiting and status.latest:
                    self._wait(status.latest)
                else:
                    self._materialize()
        statuses = read_statuses(self._engine, self._config)
        for twin in self._config.list_twins(self._partition):
            last = done if twin == self._partition else statuses[twin].completed or done
            for each in read_earlier_in_run(self._engine, last):
                stdout.print(f"{twin} {each.describe_result()}")
            _report(statuses[twin], last)
        if (file := read_files(self._engine).get(self._partition)) and (extent := file.describe_extent()):
            stdout.print(extent)
        if any(statuses[twin].hold for twin in self._config.list_twins(self._partition)):
            holds = [
                status.hold for p, status in statuses.items() if status.hold and p.source == self._partition.source
            ]
            which = f"{self._partition.source} --hold {max(hold.number for hold in holds)}"
            stdout.print(
                "The old values stay, and the view ingest.held_changes lists the new ones. "
                f"`ingest approve {which}` publishes them, and `ingest reject {which}` drops them.",
                style="yellow",
            )

    def _read_status(self) -> PartitionStatus:
        return read_statuses(self._engine, self._config)[self._partition]

    def _note_cancelled(self) -> None:
        statuses = read_statuses(self._engine, self._config)
        for twin in self._config.list_twins(self._partition):
            note_cancelled(self._engine, statuses[twin])

    def _follow(self, holder: str) -> None:
        stderr.print(f"{self._partition} is held by run {holder}. Following it.")
        while self._read_status().holder == holder:
            time.sleep(_POLL_SECONDS)

    def _wait(self, sweep: SweepSummary) -> None:
        until = sweep.not_before or datetime.now(UTC)
        stderr.print(f"{self._partition} waits until {until.astimezone():%Y-%m-%d %H:%M:%S %Z}. {sweep.message}")
        try:
            while (status := self._read_status()).is_waiting and not status.is_paused:
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            self._note_cancelled()
            raise

    def _materialize(self) -> None:
        statuses = read_statuses(self._engine, self._config)
        find_busy_partitions(self._instance, self._engine, self._config, statuses)  # It fails a killed predecessor.
        run_config = build_run_config(self._config, self._partition, full=self._full)
        options = {"partition_key": self._partition.credential, "tags": build_tags(self._partition)}
        try:
            run_job(self._instance, Names.of(self._partition).job, run_config, **options)
            self._has_run = True
        except RunStoppedError as stop:
            if stop.by_hand:
                self._note_cancelled()
            raise
        except RunFailedError as error:
            if not error.holder:  # Else another run got there first, and is followed.
                raise

    def _read_progress(self) -> WorkProgress | None:
        sweep = self._read_status().unfinished
        if sweep is None:
            return None
        total = max(sweep.expected_records, sweep.records) if sweep.expected_records else None
        detail = f"page {sweep.pages:,}, {sweep.records:,}{f' of {total:,}' if total else ''} records"
        return WorkProgress(sweep.sweep_id, sweep.records, total, detail)


def _report(status: PartitionStatus, sweep: SweepSummary) -> None:
    stdout.print(f"{status.partition} {sweep.describe_result()}")
    notes = (
        sweep.shortfall and f"The complete_listing check failed. {sweep.shortfall}",
        sweep.caveat,
        sweep.restart_reason and f"It restarted from page 1: {sweep.restart_reason}",
        sweep.total_change != sweep.shortfall and sweep.total_change,
        not status.held and sweep.describe_missing(),
        sweep.quarantined and "The quarantine check failed. See the view ingest.quarantine.",
        *(f"Held: {finding.describe()}" for finding in (status.hold.findings if status.hold else ())),
    )
    for note in filter(None, notes):
        stdout.print(printable(str(note)), style="yellow")
