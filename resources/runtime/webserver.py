"""`dagster-webserver` behind the login or, with the argument `dev`, a `dagster dev` that starts that."""

import sys

from resources.runtime.access import guard
from resources.runtime.private_api import run_dev, run_webserver
from resources.settings.environment import Environment

if __name__ == "__main__":
    if sys.argv[1] == "dev":
        run_dev(webserver_module=__spec__.name)
    else:
        run_webserver(lambda app: guard(app, Environment.load(), "operator"))
