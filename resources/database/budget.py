"""One request budget per host and port, on the database's clock."""

from typing import Any

from sqlalchemy import Engine

from resources.database.queries import query
from resources.http.pacing import Budget, CoolDown


class HostBudget(Budget):
    def __init__(self, engine: Engine, host: str, rate_rps: float) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._host = host
        self.rate_rps: float = rate_rps

    def reserve(self) -> float | None:
        rows = self._execute("connectors/reserve_slot", gap_seconds=1 / self.rate_rps)
        return float(rows[0][0]) if rows else None

    def get_cool_down(self) -> CoolDown | None:
        rows = self._execute("connectors/get_cool_down")
        return CoolDown(*rows[0]) if rows else None

    def cool_down(self, seconds: float, reason: str) -> None:
        self._execute("connectors/cool_down", seconds=seconds, reason=reason)

    def end_cool_down(self) -> None:
        self._execute("connectors/end_cool_down")

    def _execute(self, name: str, **values: Any) -> list[Any]:
        with self._engine.connect() as connection:
            result = connection.execute(query(name), {"host": self._host, **values})
            return list(result) if result.returns_rows else []
