"""The folder in which the commands run Dagster."""

import os
from pathlib import Path

from resources.config.environment import Environment
from resources.errors import ConfigError
from resources.packaged import PACKAGED_FILES


def prepare_dagster_home(environment: Environment) -> Path:
    """Also Dagster's working directory, where no `resources.py` of the user's can shadow our package."""
    home = environment.config_path.parent / "dagster" if environment.is_demo else environment.home / "dagster"
    try:
        environment.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(exist_ok=True)
        for name in ("dagster.yaml", "workspace.yaml"):
            draft = home / f"{name}.{os.getpid()}"  # Another command may be reading the real one.
            draft.write_bytes((PACKAGED_FILES / name).read_bytes())
            draft.replace(home / name)
    except OSError as error:
        raise ConfigError(
            f"{home} cannot be written: {error.strerror}. Point INGEST_HOME at a folder of your own."
        ) from None
    return home
