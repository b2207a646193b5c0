"""Every use of a part of Dagster that its API reference leaves out. Read this first when upgrading Dagster.

The storage and the launcher beside this file also rest on such parts, as they subclass Dagster's own.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The commands that only start Dagster's processes need not import it.
    import dagster as dg

DAEMON_MODULE = "dagster._daemon"
"""`dagster-daemon` for `python -m`, which works whether or not our scripts are on PATH."""


def ask_run_to_stop(instance: "dg.DagsterInstance", run: "dg.DagsterRun") -> None:
    instance.report_run_canceling(run)
