"""Whether a delivery's codes have become the buyer's. Until they have, the goods cannot be sold on."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Engine

from resources.database.queries import query
from resources.registry.settings import MarkingSettings


class OverdueDelivery(NamedTuple):
    import_id: int
    name: str
    kind: str
    document_number: str | None
    seller_name: str | None
    due_at: datetime


def note_acceptances(engine: Engine) -> None:
    """Call once the registry's answers are saved."""
    with engine.begin() as connection:
        connection.execute(query("deliveries/note_acceptances"))


def read_overdue_deliveries(engine: Engine, settings: MarkingSettings) -> list[OverdueDelivery]:
    """The newest first."""
    values = {"days": settings.acceptance_days, "own_inns": settings.own_inns}
    with engine.connect() as connection:
        return [OverdueDelivery(*row) for row in connection.execute(query("deliveries/list_overdue"), values)]
