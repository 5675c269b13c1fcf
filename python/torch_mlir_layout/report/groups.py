"""Groups the remaining permutes that are repeats of one layer."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from ..mlir.locations import Place, place_of
from .facts import Facts, Permute


@dataclass(frozen=True)
class Group:
    """Permutes that differ in nothing but the index of their layer."""

    permute: Permute
    places: tuple[Place, ...]

    @property
    def total_bytes(self) -> int:
        return self.permute.bytes * len(self.places)

    @property
    def place(self) -> Place:
        first = self.places[0]
        return first if len(set(self.places)) == 1 else replace(first, layer=any_index(first.layer))


def any_index(layer: str) -> str:
    """`blocks.3.norm` becomes `blocks.*.norm`, the name that its repeats share."""
    return re.sub(r"(?<![A-Za-z\d])\d+(?![A-Za-z\d])", "*", layer)


def group_permutes(report: Facts) -> list[Group]:
    """The groups, most bytes first."""
    members: dict[object, list[Permute]] = defaultdict(list)
    for permute in report.permutes:
        place = place_of(permute.location)
        members[replace(permute, location=""), place.source, any_index(place.layer)].append(permute)
    groups = [Group(same[0], tuple(place_of(p.location) for p in same)) for same in members.values()]
    return sorted(groups, key=lambda group: -group.total_bytes)


def ops_without_a_rule(report: Facts) -> dict[str, int]:
    """The ops that pin a permute only for want of a rule, with the bytes that each pins, most first."""
    pinned: dict[str, int] = defaultdict(int)
    for permute in report.permutes:
        for op in {pin.op for pin in (permute.before, permute.after) if pin.kind == "no_rule"}:
            pinned[op] += permute.bytes
    return dict(sorted(pinned.items(), key=lambda item: (-item[1], item[0])))
