"""`ingest export`."""

from pathlib import Path
from typing import Annotated

import typer

from ingestion_assets.cli.console import connect, find_environment, stdout
from ingestion_assets.export import export_view, read_moment
from ingestion_assets.offers.history import COMPARED_VIEWS, OFFER_VIEWS
from ingestion_assets.offers.rates import fetch_rates
from ingestion_assets.offers.refresh import keep_offers, refresh_offers
from resources.config.loader import load_config
from resources.text import format_count


def export(
    view: Annotated[str, typer.Argument(help="A view in the schema ingest, such as products, prices or stock.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .parquet or .jsonl file. An old one is replaced.")],
    where: Annotated[
        list[str] | None, typer.Option(metavar="SQL", help="Only the rows that meet this condition, and any others.")
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="As it was at 2026-03-01T09:00, or at the end of 2026-03-01.")
    ] = None,
) -> None:
    view = view.lower().removeprefix("ingest.")
    environment = find_environment()
    needs_config = view in OFFER_VIEWS or as_of is not None
    config = load_config(environment) if needs_config and environment.config_path.exists() else None
    moment = None if as_of is None else read_moment(as_of, config)
    with connect(environment) as engine:
        if view in OFFER_VIEWS and config:
            refresh_offers(engine, config)
            if moment:
                fetch_rates(engine, config, moment.astimezone(config.timezone).date())
            elif view in COMPARED_VIEWS and not where:
                keep_offers(engine)  # Comparing them all at once is quicker than one by one.
        rows = export_view(engine, view, file, where or (), moment)
    when = f", as of {moment.isoformat(' ', 'seconds')}" if moment else ""
    stdout.print(f"Wrote {format_count(rows, 'row')} to {file}{when}.")
