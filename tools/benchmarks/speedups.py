"""The speed-up of one rival over another that was timed in turns with it."""

import statistics

Quartiles = tuple[float, float, float]


def speedup(before: list[float], after: list[float]) -> Quartiles:
    """The quartiles of the ratio of the two times in each round."""
    low, median, high = statistics.quantiles([old / new for old, new in zip(before, after, strict=True)], n=4)
    return low, median, high


def with_spread(ratio: Quartiles) -> str:
    return "{1:.2f} ({0:.2f} to {2:.2f})".format(*ratio)
