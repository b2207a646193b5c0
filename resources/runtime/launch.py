"""Runs the module of Dagster's that its first argument names: with the login, and collecting garbage seldom.

A run's process imports it first too, because multiprocessing does so with its parent's main module.
"""

import sys

from starlette.types import ASGIApp

from resources.threads import collect_garbage_seldom

collect_garbage_seldom()  # Before Dagster is imported.


def _require_login(app: ASGIApp) -> ASGIApp:
    from resources.runtime.access import guard  # Only the webserver needs the config.
    from resources.settings.environment import Environment

    return guard(app, Environment.load(), "operator")


if __name__ == "__main__":
    from resources.runtime.private_api import run_module

    run_module(sys.argv.pop(1), launcher=__spec__.name, wrap=_require_login)
