"""`ingest add`."""

from collections import defaultdict
from itertools import chain
from textwrap import indent
from typing import Annotated, Any

import msgspec
import typer

from ingestion_assets.cli.console import check_encoding, stderr, stdout
from ingestion_assets.cli.preview import ROW_TITLES, show_rows
from ingestion_assets.drafting.apis import draft_api, draft_headers, expand_headers, parse_headers
from ingestion_assets.drafting.draft import append_source, check_name, load_draft, write_yaml
from ingestion_assets.drafting.files import download, draft_file, read_first_records
from ingestion_assets.sweeps.records import map_records
from resources.redaction import Secrets, printable
from resources.settings.environment import Environment
from resources.sources.file.connector import build_mapper
from resources.sources.file.settings import FileSettings
from resources.sources.mapper import CatalogMapper, CommerceMapper, Mapper


def add_source(
    name: Annotated[str, typer.Argument(help="The new source's name.")],
    url: Annotated[str, typer.Argument(metavar="FILE_OR_URL", help="A price list, a pattern in quotes, or an API.")],
    encoding: Annotated[str | None, typer.Option(help="If the text comes out garbled. Such as cp866.")] = None,
    *,
    write: Annotated[bool, typer.Option("--write", help="Append the source to the config.")] = False,
    header_lines: Annotated[
        list[str] | None, typer.Option("--header", help="Such as 'Authorization: Bearer ${ACME_TOKEN}'.")
    ] = None,
) -> bool:
    """Returns whether the proposed source works as it stands. One that does not is never written."""
    environment = Environment.load()
    check_encoding(encoding)
    check_name(environment.config_path, name)
    headers = parse_headers(header_lines or ())
    with download(url, environment, expand_headers(headers, environment.variables)) as sample:
        api = draft_api(name, url, sample, encoding)
        block = api.source if api else draft_file(name, url, sample, environment, encoding)
        if headers:
            block.insert(2, draft_headers(name, headers))
        text = write_yaml(name, block)
        stdout.print(f"sources:\n{indent(text, '  ')}")
        if not any(key.name in ("format", "catalog") and not key.is_choice for key in block):
            stderr.print("The columns could not be told. Paste this into the config, and fill in the choices.")
            return False
        source = load_draft(environment, name, text)
        for kind in source.kinds:
            if isinstance(source.settings, FileSettings):
                records = read_first_records(source.settings, kind, sample, environment.config_path.parent)
                _show_first_rows(build_mapper(source.settings, kind), records)
            elif api:
                step = getattr(source.settings, kind)
                _show_first_rows(CatalogMapper(step.fields) if kind == "catalog" else CommerceMapper(step), api.records)
    if write:
        append_source(environment.config_path, text)
        stdout.print(f"Added {name} to {environment.config_path}. See to the comments, then run `ingest sweep {name}`.")
    else:
        stdout.print("Nothing was written. To append this to the config, add --write.")
    return True


def _show_first_rows(mapper: Mapper, records: list[Any]) -> None:
    _, batch = map_records(mapper, records)
    reasons = [str(error) for _, error in sorted(batch.errors.items())]
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in chain.from_iterable(batch.rows):
        rows[ROW_TITLES[type(row)]].append(msgspec.structs.asdict(row))
    for title, values in rows.items():
        show_rows(title, values, Secrets({}))
    if reasons:
        stdout.print(
            f"{len(reasons):,} of the first {len(records):,} would be quarantined. The first: {printable(reasons[0])}",
            style="yellow",
        )
