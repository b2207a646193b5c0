"""The folder in which the commands run Dagster."""

from importlib.util import find_spec
from pathlib import Path

from resources.config.loader import load_broker_url
from resources.errors import ConfigError
from resources.files.local import replacing
from resources.packaged import PACKAGED_FILES
from resources.settings.environment import Environment

_REMEDY = "Point INGEST_HOME at a folder of your own."
_CELERY_LAUNCHER = "\nrun_launcher: {module: resources.remote.launcher, class: IngestLauncher, config: {}}\n"


def prepare_dagster_home(environment: Environment) -> Path:
    """Also Dagster's working directory, where no `resources.py` of the user's can shadow our package."""
    home = environment.config_path.parent / "dagster" if environment.is_demo else environment.home / "dagster"
    additions = {"dagster.yaml": _CELERY_LAUNCHER if _uses_celery(environment) else "", "workspace.yaml": ""}
    try:
        environment.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(exist_ok=True)
    except OSError as error:
        raise ConfigError(f"{home} cannot be written: {error.strerror}. {_REMEDY}") from None
    for name, addition in additions.items():
        with replacing(home / name, _REMEDY) as draft:  # Another command may be reading it.
            draft.write_bytes((PACKAGED_FILES / name).read_bytes() + addition.encode())
    return home


def _uses_celery(environment: Environment) -> bool:
    if not load_broker_url(environment):
        return False
    if not find_spec("dagster_celery"):
        raise ConfigError("The config has a `celery` block. Install the extra for it: supplier-ingestion[celery].")
    return True
