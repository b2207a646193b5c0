"""Runs the named benchmark, or all of them. Exits with 1 if a target is missed."""

import argparse
import sys

from benchmarks.codes import bloat, importing, limited, repeat, scale
from benchmarks.harness import Report, open_scratch

BENCHMARKS = {"import": importing, "repeat": repeat, "limited": limited, "bloat": bloat, "scale": scale}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.codes", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("--codes", type=int, help="how many codes, in place of each benchmark's own number")
    arguments = parser.parse_args()
    report = Report()
    for benchmark in [BENCHMARKS[arguments.name]] if arguments.name else BENCHMARKS.values():
        with open_scratch() as scratch:
            benchmark.run(scratch, report, arguments.codes or benchmark.CODES)
    sys.exit(report.has_missed)


if __name__ == "__main__":
    main()
