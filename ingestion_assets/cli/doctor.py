"""`ingest doctor` and `ingest alerts test`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import islice, pairwise

import typer
from sqlalchemy import Engine

from ingestion_assets.cli.console import connect, load_config_to_fetch, stdout
from ingestion_assets.operations.alerts import Message, check_target, deliver
from ingestion_assets.sweeps.preview import take_samples
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from resources.config.loader import Config
from resources.config.settings import Operations
from resources.connectors import open_connector
from resources.errors import ConfigError, IngestError, WaitRequiredError
from resources.packaged import read_version
from resources.redaction import explain_error, printable
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking
from resources.settings.cron import list_ticks
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector
from resources.sources.memory import SampleMemory

_STYLES = {"ok": "green", "warn": "yellow", "FAIL": "red"}

alerts_app = typer.Typer(no_args_is_help=True)


def examine() -> bool:
    """Returns whether nothing failed. Warnings are not failures."""
    healthy = True
    for level, text in _run_checks():
        stdout.print(f"{level:<4}", style=_STYLES[level], end="  ")
        stdout.print(text)
        healthy &= level != "FAIL"
    return healthy


def _run_checks() -> Iterator[tuple[str, str]]:
    yield "ok", f"This is supplier-ingestion {read_version()}."
    try:
        config = load_config_to_fetch()
        yield "ok", f"{config.environment.config_path} declares {len(config.sources)} sources."
        with connect(config.environment) as engine:
            yield "ok", f"The {'' if config.environment.database_url else 'embedded '}database is up and migrated."
            statuses = read_statuses(engine, config)
            for source in config.sources.values():
                yield from _try_source(source, engine)
                for warning in _list_warnings(source, config, statuses):
                    yield "warn", warning
            yield from _check_alerts(config.operations)
            if config.marking:
                yield _probe_registry(config.marking, engine)
    except IngestError as error:
        yield "FAIL", str(error)


def _check_alerts(operations: Operations) -> Iterator[tuple[str, str]]:
    if not operations.settings.alerts:
        yield "warn", "The config has no `alerts`, so nobody is told of trouble. Add an Apprise URL."
    for number, url in enumerate(operations.settings.alerts, 1):
        mistake = check_target(url)
        advice = mistake or "It is well formed. `ingest alerts test` sends to it."
        yield "FAIL" if mistake else "ok", f"Alert URL {number}: {advice}"
    for key, variable in operations.unset_variables.items():
        if not key.startswith("alerts"):
            yield "FAIL", f"{key} needs the variable {variable}, which is not set."


def _probe_registry(marking: Marking, engine: Engine) -> tuple[str, str]:
    with closing(
        RegistryClient(replace(marking, settings=marking.settings.model_copy(update={"max_attempts": 1})), engine)
    ) as registry:
        registry.probe()
    if marking.drop_folder and not marking.drop_folder.is_dir():
        return "warn", f"The registry answers, but the drop folder {marking.drop_folder} does not exist. Create it."
    return "ok", "The registry answers."


def _try_source(source: Source, engine: Engine) -> Iterator[tuple[str, str]]:
    """Each credential is tried once. What the config declares is also looked at for each kind, with the first."""
    impatient = {"max_attempts": 1, "timeout_seconds": min(source.settings.timeout_seconds, 30)}
    source = replace(source, settings=source.settings.model_copy(update=impatient))
    for number, partition in enumerate(source.list_partitions(source.kinds[0])):
        name = f"{source.name}/{partition.credential}"
        lines = _try_partition(source, partition, engine, name, reviews=number == 0)
        yield from lines
        if number == 0 and len(lines) > 1:
            for kind in source.kinds[1:]:
                other = replace(partition, kind=kind)
                yield from _try_partition(source, other, engine, str(other), reviews=True)


def _try_partition(
    source: Source, partition: Partition, engine: Engine, name: str, *, reviews: bool
) -> list[tuple[str, str]]:
    memory = SampleMemory()
    try:
        with open_connector(source, partition, engine, memory) as connector:
            try:
                if reviews and connector.is_declared:
                    return [("ok", f"{name} answers."), *_review(connector, memory, partition)]
                connector.probe()
            except WaitRequiredError as wait:
                return [("warn", f"{name} cannot be tried until {wait.not_before.astimezone():%H:%M:%S %Z}. {wait}")]
            except Exception as error:
                return [("FAIL", f"{name}: {explain_error(error, connector.credential.secrets)}")]
    except IngestError as error:
        return [("FAIL", f"{name}: {error}")]
    return [("ok", f"{name} answers.")]


def _review(connector: Connector, memory: SampleMemory, partition: Partition) -> Iterator[tuple[str, str]]:
    def give_up(wait: WaitRequiredError) -> None:
        raise wait

    if partition.kind == "commerce" and connector.settings.needs_stored_skus and not connector.catalog.count_skus():
        yield "warn", f"{partition} cannot be tried until the catalog has been swept."
        return
    for sample in take_samples(connector, memory, give_up):
        name = printable(f"{partition.source}/{partition.kind} {sample.listing}")
        yield "ok", printable(f"{name}: the first page has {sample.record_count:,} records. {sample.ending or ''}")
        yield from (("warn", f"{name}: {warning}") for warning in sample.warnings)


def _list_warnings(source: Source, config: Config, statuses: dict[Partition, PartitionStatus]) -> Iterator[str]:
    limit = source.settings.published_rate_rps
    if limit and source.rate_rps > 0.9 * limit:
        yield f"{source.name} risks a lockout at {source.rate_rps:g} a second. Set rate_rps to {0.9 * limit:g}."
    for partition in (partition for partition in config.partitions if partition.source == source.name):
        status, policy = statuses[partition], config.get_policy(partition)
        if status.awaits_catalog and not source.get_policy("catalog").cron:
            yield f"{partition} waits for a catalog that has no cron. Run `ingest sweep {source.name}`, or add one."
        if not policy.cron:
            continue
        sweeps = filter(None, (status.completed, status.unfinished))
        seconds = max(((sweep.updated_at - sweep.started_at).total_seconds() for sweep in sweeps), default=0)
        if seconds > policy.stale_threshold_seconds:
            yield (
                f"{partition} took {seconds:,.0f} s, longer than its threshold of "
                f"{policy.stale_threshold_seconds:,} s, so it goes stale while healthy. "
                f"Raise {partition.kind}.stale_threshold_seconds."
            )
        ticks = islice(list_ticks(policy.cron, datetime.now(source.timezone)), 100)
        interval = min((later - earlier).total_seconds() for earlier, later in pairwise(ticks))
        if seconds > interval:
            yield (
                f"{partition} took {seconds:,.0f} s, longer than the {interval:,.0f} s between its cron times, "
                f"so ticks are skipped. Make {partition.kind}.cron less frequent."
            )


@alerts_app.command("test")
def send_sample() -> bool:
    """Send a sample message to every URL in `alerts`."""
    config = load_config_to_fetch()
    if not (urls := config.operations.settings.alerts):
        raise ConfigError(
            f'{config.environment.config_path} has no `alerts`. Add alerts: ["${{ALERT_URL}}"], '
            "and set that variable to an Apprise URL such as tgram://BOT_TOKEN/CHAT_ID."
        )
    body = f"Alerts from supplier-ingestion reach you here. Nothing is wrong.\n{config.operations.ui_url}"
    failures = [deliver(url, Message("Test alert", body, "info")) for url in urls]
    for number, reason in enumerate(failures, 1):
        stdout.print(
            f"Alert URL {number}: {f'not sent. {reason}' if reason else 'sent.'}", style="red" if reason else ""
        )
    return not any(failures)
