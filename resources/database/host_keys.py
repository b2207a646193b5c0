"""The keys of SFTP servers, in `ingest.host_key`, so that every machine and every run knows them."""

from sqlalchemy import Engine

from resources.database.queries import query


class StoredHostKeys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, host: str) -> str | None:
        with self._engine.connect() as connection:
            key: str | None = connection.scalar(query("connectors/get_host_key"), {"host": host})
        return key

    def save(self, host: str, key: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(query("connectors/save_host_key"), {"host": host, "key": key})
