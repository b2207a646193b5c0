"""`offers` and `price_changes`. Both are views, so materializing them prepares them and reports on them."""

from typing import Any

import dagster as dg

from ingestion_assets.offers.refresh import keep_offers, list_warnings, refresh_offers
from ingestion_assets.offers.search import update_index
from ingestion_assets.runs.defs import TIME_LIMIT, describe_view
from ingestion_assets.sweeps.defs.runs import Names
from resources.config.loader import Config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.text import format_first_few

GROUP = "comparison"

# Unlike `eager`, this does not wait for every supplier: one that is down must not hold up the others.
_AFTER_ANY_SWEEP = (
    dg.AutomationCondition.any_deps_updated().since_last_handled() & ~dg.AutomationCondition.in_progress()
).with_label("after any sweep")


def build_offers_asset(config: Config) -> dg.AssetsDefinition:
    condition: dg.AutomationCondition[Any] = _AFTER_ANY_SWEEP
    if config.offers.exchange_rates == "cbr":
        condition |= dg.AutomationCondition.cron_tick_passed("5 */6 * * *", config.timezone.key)

    @dg.asset(
        deps={Names.of(partition).asset for partition in config.partitions},
        group_name=GROUP,
        kinds={"postgres"},
        automation_condition=condition,
        metadata={"dagster/table_name": "ingest.offers"},
    )
    def offers(context: dg.AssetExecutionContext, ingest_database: IngestDatabase) -> dg.MaterializeResult[None]:
        """One row per active product and VAT basis, matched across suppliers, with its price, stock and standing."""
        refresh_offers(ingest_database.engine, config)
        update_index(ingest_database.engine)  # So that the next search does not have to.
        keep_offers(ingest_database.engine)
        with ingest_database.engine.connect() as connection:
            metadata = connection.execute(query("offers/summarize")).one()._asdict()
            if unknown := connection.scalars(query("offers/list_idle_rules")).all():
                metadata["unknown_products_in_rules"] = format_first_few(unknown, ", ", 100)
        if warnings := "\n".join(list_warnings(ingest_database.engine, config)):
            context.log.warning(warnings)
            metadata["warnings"] = warnings
        return dg.MaterializeResult(metadata=metadata | describe_view(ingest_database.engine, "offers"))

    return offers


def build_price_changes_asset(config: Config) -> dg.AssetsDefinition:
    @dg.asset(
        deps={Names.of(partition).asset for partition in config.partitions if partition.kind == "commerce"},
        group_name=GROUP,
        kinds={"postgres"},
        automation_condition=_AFTER_ANY_SWEEP,
        metadata={"dagster/table_name": "ingest.price_changes"},
    )
    def price_changes(ingest_database: IngestDatabase) -> dg.MaterializeResult[None]:
        """One row per move of a price: what moved, from what, and when."""
        with ingest_database.engine.connect() as connection:
            moves = [row._asdict() for row in connection.execute(query("offers/list_largest_moves"))]
        # A withdrawn price is no row of the view, so it is counted apart.
        counts = {f"{n}_in_last_day": max((move.pop(n) for move in moves), default=0) for n in ("moves", "withdrawn")}
        table = {"largest_moves": dg.MetadataValue.table([dg.TableRecord(move) for move in moves])} if moves else {}
        return dg.MaterializeResult(
            metadata={**counts, **table, **describe_view(ingest_database.engine, "price_changes")},
        )

    return price_changes


def build_comparison_sensor() -> dg.SensorDefinition:
    return dg.AutomationConditionSensorDefinition(
        "compare_after_sweeps",
        target=dg.AssetSelection.groups(GROUP),
        run_tags=TIME_LIMIT,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Materializes offers and price_changes after any sweep completes.",
    )
