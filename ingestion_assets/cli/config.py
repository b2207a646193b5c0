"""`ingest init` and `ingest schema`."""

from pathlib import Path

from ingestion_assets.cli.console import stdout
from resources.config.schema import write_schema
from resources.errors import ConfigError
from resources.settings.environment import Environment

_TEMPLATE = Path(__file__).with_name("ingest.yaml")


def write_config() -> None:
    path = Environment.load().config_path
    if path.exists():
        raise ConfigError(f"{path} already exists, and was left as it is. Edit it, or move it away first.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_TEMPLATE.read_bytes())
        path.with_name("ingest.schema.json").write_text(write_schema(), encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Choose another folder.") from None
    stdout.print(
        f"Wrote {path}.\nDeclare a source in it and put its secrets in .env beside it.\n"
        "Then try it with `ingest doctor` and `ingest preview SOURCE`, and run it with `ingest up`."
    )


def print_schema() -> None:
    print(write_schema(), end="")
