"""Runs the benchmarks of sweeps, and exits with 1 if any misses its target."""

import argparse
import sys
from collections.abc import Callable

from benchmarks.harness import BASELINE, RUNS, Report, Scratch, open_scratch
from benchmarks.sweeps import (
    beside_dlt,
    change_feed,
    commerce,
    connectors,
    copying,
    disk,
    hard_days,
    large_replies,
    memory,
    one_page,
    rate_limit,
)

_PARTS: dict[str, Callable[[Scratch, Report, argparse.Namespace], None]] = {
    "dlt": lambda scratch, report, sizes: beside_dlt.measure(scratch, report, sizes.records, sizes.runs),
    "hard": lambda scratch, report, sizes: hard_days.measure(
        scratch, report, sizes.records * 3 // 10, sizes.runs, sizes.baseline
    ),
    "commerce": lambda scratch, report, sizes: commerce.measure(scratch, report, sizes.records * 3 // 10, sizes.runs),
    "page": lambda scratch, report, sizes: one_page.measure(scratch, report, sizes.runs),
    "connectors": lambda scratch, report, sizes: connectors.measure(scratch, report, sizes.records // 5, sizes.runs),
    "rate": lambda scratch, report, sizes: rate_limit.measure(scratch, report, sizes.seconds, sizes.runs),
    "memory": lambda scratch, report, sizes: memory.measure(scratch, report, sizes.records),
    "replies": lambda scratch, report, sizes: large_replies.measure(scratch, report),
    "disk": lambda scratch, report, sizes: disk.measure(scratch, report, sizes.records // 10, sizes.sweeps),
    "copying": lambda scratch, report, sizes: copying.measure(scratch, report, sizes.records, sizes.runs),
    "feed": lambda scratch, report, sizes: change_feed.measure(scratch, report, sizes.records // 10),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweeps", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS), help="the parts to run")
    parser.add_argument("--records", type=int, default=1_000_000, help="in the catalog; some parts take a share of it")
    parser.add_argument("--baseline", default=BASELINE, help="the commit for `hard` to run beside")
    parser.add_argument("--runs", type=int, default=RUNS, help="of each timed sweep")
    parser.add_argument("--seconds", type=int, default=30, help="that a rate-limited sweep lasts")
    parser.add_argument("--sweeps", type=int, default=20, help="that `disk` repeats")
    arguments = parser.parse_args()
    if arguments.records < 1000 or arguments.records % 1000:
        parser.error("--records must be a multiple of 1000.")
    if min(arguments.runs, arguments.seconds, arguments.sweeps) < 1:
        parser.error("--runs, --seconds and --sweeps must be at least 1.")
    report = Report()
    with open_scratch() as scratch:
        for part in arguments.only:
            _PARTS[part](scratch, report, arguments)
    sys.exit(report.has_missed)


if __name__ == "__main__":
    main()
