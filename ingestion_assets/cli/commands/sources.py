"""Commands that declare, try and sweep a source."""

from enum import StrEnum
from typing import Annotated

import typer

from ingestion_assets.cli.console import CredentialOption, KindChoice, KindOption, SourceName

app = typer.Typer()


class Kinds(StrEnum):
    CATALOG = "catalog"
    COMMERCE = "commerce"
    ALL = "all"


@app.command()
def init() -> None:
    """Write a commented ingest.yaml, and a JSON Schema for your editor."""
    from ingestion_assets.cli.init import write_config

    write_config()


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="The new source's name.")],
    location: Annotated[
        str, typer.Argument(metavar="FILE_OR_URL", help="A price list, a pattern in quotes, or an API.")
    ],
    write: Annotated[bool, typer.Option("--write", help="Append the source to the config.")] = False,
    encoding: Annotated[str | None, typer.Option(help="If the text comes out garbled. Such as cp866.")] = None,
    header: Annotated[list[str] | None, typer.Option(help="Such as 'Authorization: Bearer ${ACME_TOKEN}'.")] = None,
) -> None:
    """Read a price list or an API's first page, propose its source, and show the first rows as parsed."""
    from ingestion_assets.cli.add import add_source

    raise typer.Exit(0 if add_source(name, location, encoding, write=write, header_lines=header or ()) else 1)


@app.command()
def schema() -> None:
    """Print the config's JSON Schema."""
    from resources.config.schema import write_schema

    print(write_schema(), end="")


@app.command()
def preview(
    source: SourceName,
    kind: KindOption = KindChoice.CATALOG,
    credential: Annotated[str | None, typer.Option(metavar="REF", help="By default, the first.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Also save the requests and replies, without secrets.")] = False,
) -> None:
    """Show the first page as parsed, and store none of it."""
    from ingestion_assets.cli.preview import show_preview

    show_preview(source, kind.kind, credential, raw=raw)


@app.command()
def doctor() -> None:
    """Check the config, the database and each credential, and say what to fix."""
    from ingestion_assets.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)


@app.command()
def sweep(
    source: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help="A source's name in the config.")] = None,
    kind: Annotated[
        Kinds | None, typer.Option(case_sensitive=False, help="By default the catalog; with --all, both.")
    ] = None,
    credential: CredentialOption = None,
    full: Annotated[bool, typer.Option("--full", help="Ask for everything, not only the changes.")] = False,
    every_source: Annotated[bool, typer.Option("--all", help="Every source, in place of one.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
) -> None:
    """Start or resume a sweep through Dagster, and stay until it is complete."""
    if (source is None) != every_source:
        raise typer.BadParameter("Give a SOURCE, or else --all.")
    from ingestion_assets.cli.sweep import sweep_in_foreground

    chosen = kind or (Kinds.ALL if every_source else Kinds.CATALOG)
    is_done = sweep_in_foreground(
        source, None if chosen is Kinds.ALL else chosen, credential, full=full, dry_run=dry_run
    )
    raise typer.Exit(0 if is_done else 1)
