"""`ingest add`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Annotated

import msgspec
import typer

from ingestion_assets.cli.console import check_encoding, stderr, stdout
from ingestion_assets.cli.preview import ROW_TITLES, show_rows
from ingestion_assets.drafting.address import Address, add_secrets, draft_address, save_secrets
from ingestion_assets.drafting.apis import draft_api, tally_page
from ingestion_assets.drafting.draft import Draft, append_source, check_name, load_draft, write_yaml
from ingestion_assets.drafting.files import download, draft_file, tally_file
from ingestion_assets.drafting.tally import Tally
from resources.redaction import Secrets, printable, shorten
from resources.settings.environment import Environment
from resources.text import format_first_few

_FOR_MAIL = "For imaps://"


def add_source(
    name: Annotated[str, typer.Argument(help="The new source's name.")],
    url: Annotated[str, typer.Argument(metavar="FILE_OR_URL", help="A price list, a pattern in quotes, or an API.")],
    encoding: Annotated[str | None, typer.Option(help="If the text comes out garbled. Such as cp866.")] = None,
    *,
    write: Annotated[bool, typer.Option("--write", help="Append the source to the config.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Append it, and load it.")] = False,
    sheet: Annotated[str | None, typer.Option(help="The only sheet to read.")] = None,
    header_lines: Annotated[
        list[str] | None, typer.Option("--header", help="Such as 'Authorization: Bearer ${ACME_TOKEN}'.")
    ] = None,
    sender: Annotated[str | None, typer.Option("--from", help=f"{_FOR_MAIL}: the sender's address.")] = None,
    subject: Annotated[str | None, typer.Option(help=f"{_FOR_MAIL}: text in the subject.")] = None,
    attachment: Annotated[str | None, typer.Option(help=f"{_FOR_MAIL}: the file's name or pattern.")] = None,
) -> bool:
    """Returns whether the proposed source works as it stands. One that does not is never written."""
    environment = Environment.load()
    config_path = environment.config_path
    check_encoding(encoding)
    check_name(config_path, name)
    mail = {key: text for key, text in (("from", sender), ("subject", subject), ("attachment", attachment)) if text}
    address = draft_address(name, url, header_lines or (), mail, config_path.parent)
    draft = Draft(_ask, sheet)
    with download(address, add_secrets(environment, address.secrets), encoding) as sample:
        records = draft_api(draft, address, sample, encoding)
        if records is None:
            draft_file(draft, address, sample, encoding)
        text = write_yaml(name, draft.source)
        stdout.print(f"sources:\n{indent(text, '  ')}")
        if not draft.is_usable:
            stderr.print("The columns could not be told. Paste this into the config, and fill in the choices.")
            return False
        source = load_draft(add_secrets(environment, address.secrets), name, text)
        tally = tally_file(source, sample) if records is None else tally_page(source, records)
    _report(draft, tally, sample.secrets, "It would store" if records is None else "Its first page has")
    try:
        return tally.is_sound and _apply(address, text, config_path, write=write, sweep=sweep)
    finally:  # Last, or a sweep's own report would bury them.
        for doubt in (*draft.doubts, *tally.list_losses(draft.unread_rows)):
            stdout.print(printable(sample.secrets.conceal(doubt)), style="yellow")
        if not tally.is_sound:
            stderr.print(
                "Too little can be stored, so nothing was written. Mend the file, or paste this in and edit it."
            )


def _apply(address: Address, text: str, config_path: Path, *, write: bool, sweep: bool) -> bool:
    name = address.source
    variables = " and ".join(address.secrets)
    if not (write or sweep):
        where = f" {variables} will then go to .env." if variables else ""
        stdout.print(
            f"Nothing was written. To append this to the config, add --write, or --sweep to load it too.{where}"
        )
        return True
    if variables:
        save_secrets(config_path.with_name(".env"), address.secrets)
        stdout.print(f"Put {variables} in {config_path.with_name('.env')}.")
    append_source(config_path, text)
    if not sweep:
        stdout.print(f"Added {name} to {config_path}. See to the comments, then run `ingest sweep {name} --kind all`.")
        return True
    stdout.print(f"Added {name} to {config_path}.")
    from ingestion_assets.cli.sweep import sweep as sweep_source  # Dagster takes seconds to import.

    return sweep_source(name, "all")


def _ask(question: str, answers: Sequence[str]) -> str | None:
    if not (sys.stdin and sys.stdin.isatty() and stdout.is_terminal):
        return None
    listed = "".join(f"\n  {number}. {printable(answer)}" for number, answer in enumerate(answers, 1))
    numbered = {str(number): answer for number, answer in enumerate(answers, 1)} | {each: each for each in answers}
    while typed := typer.prompt(
        f"{printable(question)}{listed}\nAnswer, or Enter to skip", "", show_default=False
    ).strip():
        if typed in numbered or not answers:
            return str(numbered.get(typed, typed))
    return None


def _report(draft: Draft, tally: Tally, secrets: Secrets, opening: str) -> None:
    for row_type, rows in tally.first_rows.items():
        show_rows(ROW_TITLES[row_type], list(map(msgspec.structs.asdict, rows)), secrets)
    stdout.print(f"{opening} {tally.describe()}.")
    if draft.left_out:
        stdout.print(
            f"Columns left out: {format_first_few([shorten(title, 60) for title in draft.left_out], limit=30)}."
        )
    if skipped := [f"{kind}: {count:,}" for kind, count in tally.skipped.items() if kind != "blank"]:
        stdout.print(printable(f"Not read as products: {'; '.join(skipped)}."))
