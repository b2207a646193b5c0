"""How long to wait before trying again."""


def compute_backoff(failures: int, first_seconds: float, longest_seconds: float) -> float:
    """The wait after that many failures in a row: none after none, then the first, doubling up to the longest."""
    return min(first_seconds * 2.0 ** min(failures - 1, 32), longest_seconds) if failures > 0 else 0
