"""Finds suppliers whose prices jumped or vanished all at once, which is more often a fault than news."""

from sqlalchemy import Engine

from ingestion_assets.runs.failures import TableRow, clear_failures, name_prices, note_failure
from ingestion_assets.sweeps.status import read_statuses
from resources.config.loaded import Config
from resources.database.queries import query

JUMPS_ALWAYS_ALLOWED = 2


def find_mass_jumps(engine: Engine, config: Config) -> list[TableRow]:
    """One entry for each partition and price type that its last completed sweep upset."""
    settings = config.offers
    found = []
    for partition, status in read_statuses(engine, config).items():
        sweep = status.completed
        if not (partition.kind == "commerce" and status.is_configured and sweep and sweep.changed):
            continue
        who = {"source": partition.source, "credential": partition.credential}
        values = {
            "started_at": sweep.started_at,
            "finished_at": sweep.finished_at,
            "jump_ratio": settings.price_jump_ratio,
        }
        with engine.connect() as connection:
            for row in connection.execute(query("offers/count_jumps"), who | values):
                if row.went_null + row.jumped > max(JUMPS_ALWAYS_ALLOWED, settings.max_jumped_ratio * row.priced):
                    found.append(who | row._asdict())
    return found


def note_mass_jumps(engine: Engine, config: Config, jumps: list[TableRow], run_id: str) -> None:
    """Keep the verdict for the check and the alerts, which look too often to work it out each time."""
    for partition in (partition for partition in config.partitions if partition.kind == "commerce"):
        subject = name_prices(partition.source, partition.credential)
        found = [j for j in jumps if (j["source"], j["credential"]) == (partition.source, partition.credential)]
        if found:
            sentence = "Of {priced:,} {price_type} prices, {jumped:,} jumped and {went_null:,} went null."
            message = " ".join(sentence.format(**jump) for jump in found)
            note_failure(engine, subject, "check", message, run_id, details=found)
        else:
            clear_failures(engine, subject)
