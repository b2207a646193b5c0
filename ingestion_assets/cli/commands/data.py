"""Commands that get data out."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    view: Annotated[str, typer.Argument(help="A view in the schema ingest, such as products, prices or stock.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .parquet or .jsonl file. An old one is replaced.")],
) -> None:
    """Save a view as a file."""
    from ingestion_assets.cli.export import export_view

    export_view(view, file)
