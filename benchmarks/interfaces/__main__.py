"""Times every interface at two sizes, and lists each beside its floor, from the widest gap down."""

import argparse
import sys
from collections.abc import Callable

from benchmarks.harness import Report, Scratch, open_scratch
from benchmarks.interfaces.many import tour_sources
from benchmarks.interfaces.tour import Tour, tour_formats, tour_product

_FEW_PRODUCTS = 500
_SOURCES = (20, 200)


def main() -> None:
    parts = ("formats", "product", "sources")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run")
    parser.add_argument("--products", type=int, default=20_000, help="of each source, in the large run")
    arguments, report = parser.parse_args(), Report()
    if arguments.products < _FEW_PRODUCTS:
        parser.error(f"--products must be at least {_FEW_PRODUCTS}.")
    if "formats" in arguments.only:
        _compare(report, tour_formats, _FEW_PRODUCTS, arguments.products)
    if "product" in arguments.only:
        _compare(report, tour_product, _FEW_PRODUCTS, arguments.products)
    if "sources" in arguments.only:
        few, many = _compare(report, tour_sources, *_SOURCES)
        for name, seconds in many.seconds.items():
            report.at_most(f"{name}, {_SOURCES[1]} sources beside {_SOURCES[0]}", seconds / few.seconds[name], 10, "x")
    sys.exit(report.has_missed)


def _compare(report: Report, take: Callable[[Scratch, int], Tour], *sizes: int) -> tuple[Tour, Tour]:
    """A step with no floor of its own stands beside its time at the small size, which is nearly all start-up."""
    tours = []
    for size in sizes:
        with open_scratch() as scratch:
            tours.append(take(scratch, size))
    small, large = tours
    floors = small.seconds | large.floors
    for name in sorted(large.seconds, key=lambda name: floors[name] - large.seconds[name]):
        times = f"{small.seconds[name]:.2f} s at {sizes[0]:,}, and {large.seconds[name]:.2f} s at {sizes[1]:,}"
        report.note(name, times + (f"; its floor is {large.floors[name]:.2f} s" if name in large.floors else ""))
    return small, large


if __name__ == "__main__":
    main()
