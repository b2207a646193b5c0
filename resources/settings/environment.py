"""Where the config, the state and the database are."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dotenv import dotenv_values
from platformdirs import user_data_path

from resources.errors import ConfigError


@dataclass(frozen=True)
class Environment:
    """The process's variables, laid over those of the `.env` beside the config."""

    config_path: Path
    home: Path
    variables: Mapping[str, str] = field(repr=False)

    @classmethod
    def load(cls, config_path: str | Path | None = None) -> "Environment":
        path = Path(config_path or os.environ.get("INGEST_CONFIG") or "ingest.yaml").expanduser().absolute()
        from_file = _read_dotenv(path.parent / ".env")
        if os.environ.get("INGEST_HOME"):
            home = Path(os.environ["INGEST_HOME"]).expanduser()
        elif "INGEST_HOME" in from_file:
            home = path.parent / Path(from_file["INGEST_HOME"]).expanduser()
        else:
            home = user_data_path("supplier-ingestion")
        from_process = {name: value for name, value in os.environ.items() if value}
        return cls(path, home.absolute(), from_file | from_process)

    @property
    def database_url(self) -> str | None:
        """The user's own server, or None for the embedded one. The demo never touches the former."""
        return None if self.is_demo else self.variables.get("INGEST_DATABASE_URL")

    @property
    def is_unconfigured(self) -> bool:
        """Nothing points at a real installation, so the demo may stand in for one."""
        named = {"INGEST_CONFIG", "INGEST_DATABASE_URL"} & self.variables.keys()
        return not named and not self.config_path.exists()

    @property
    def is_demo(self) -> bool:
        return self.config_path == self.for_demo().config_path

    def for_demo(self) -> "Environment":
        return replace(self, config_path=self.home / "demo" / "ingest.yaml")

    def as_variables(self) -> dict[str, str]:
        """What a process in another folder needs to load this same environment."""
        return {"INGEST_CONFIG": str(self.config_path), "INGEST_HOME": str(self.home)}


def _read_dotenv(path: Path) -> dict[str, str]:
    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return {name: value for name, value in values.items() if value}
