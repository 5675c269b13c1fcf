"""Times rivals in turn, swapping order each round, so that drift in speed hits them alike."""

import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

Rival = TypeVar("Rival", bound=Hashable)

_SHORTEST_SAMPLE = 0.02


def _mean_seconds(call: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def take_turns(
    rivals: Mapping[Rival, Callable[[], object]], seconds: float, fewest_rounds: int = 9
) -> dict[Rival, list[float]]:
    """The seconds of one call of each, in each round. The rounds take about `seconds` in all."""
    first = {rival: _mean_seconds(call, 1) for rival, call in rivals.items()}
    calls = {rival: math.ceil(_SHORTEST_SAMPLE / first[rival]) for rival in rivals}
    one_round = sum(first[rival] * calls[rival] for rival in rivals)
    samples: dict[Rival, list[float]] = {rival: [] for rival in rivals}
    for index in range(max(fewest_rounds, int(seconds / one_round))):
        for rival in list(rivals)[:: 1 if index % 2 else -1]:
            samples[rival].append(_mean_seconds(rivals[rival], calls[rival]))
    return samples
