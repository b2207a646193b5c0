"""Arguments and flags that several commands take."""

from enum import StrEnum
from typing import Annotated, Literal

import typer


class KindChoice(StrEnum):
    CATALOG = "catalog"
    COMMERCE = "commerce"

    @property
    def kind(self) -> Literal["catalog", "commerce"]:
        return "catalog" if self is KindChoice.CATALOG else "commerce"


SourceName = Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name in the config.")]
KindOption = Annotated[KindChoice, typer.Option(case_sensitive=False, help="Products, or prices and stock.")]
CredentialOption = Annotated[str | None, typer.Option(metavar="REF", help="One credential instead of every one.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")]
Host = Annotated[str, typer.Option(help="The address to listen on. The UI has no login.")]
