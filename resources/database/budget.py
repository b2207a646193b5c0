"""One request budget per host and port, on the database's clock."""

from typing import Any

from sqlalchemy import Engine

from resources.database.queries import query
from resources.http.pacing import Pause


class HostBudget:
    def __init__(self, engine: Engine, host: str, rate_rps: float) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._host = host
        self._rate_rps = rate_rps

    def reserve(self) -> float | None:
        rows = self._execute("reserve_slot", gap_seconds=1 / self._rate_rps)
        return float(rows[0][0]) if rows else None

    def get_pause(self) -> Pause | None:
        rows = self._execute("get_pause")
        return Pause(*rows[0]) if rows else None

    def pause(self, seconds: float, reason: str) -> None:
        self._execute("pause_host", seconds=seconds, reason=reason)

    def end_pause(self) -> None:
        self._execute("end_pause")

    def _execute(self, name: str, **values: Any) -> list[Any]:
        with self._engine.connect() as connection:
            result = connection.execute(query(f"budget/{name}"), {"host": self._host, **values})
            return list(result) if result.returns_rows else []
