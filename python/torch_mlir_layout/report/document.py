"""A report as JSON."""

import json
from dataclasses import asdict, fields

from .facts import Facts
from .groups import group_permutes, ops_without_a_rule


def to_json(report: Facts) -> str:
    permutes = [
        {
            **{key: getattr(group.permute, key) for key in ("function", "shape", "dims", "dtype", "bytes")},
            "count": len(group.places),
            "total_bytes": group.total_bytes,
            "before": asdict(group.permute.before),
            "after": asdict(group.permute.after),
            "source": group.place.source or None,
            "layers": [place.layer for place in group.places if place.layer],
        }
        for group in group_permutes(report)
    ]
    document = {
        **{field.name: getattr(report, field.name) for field in fields(report) if field.repr},
        "permutes": permutes,
        "ops_without_a_rule": list(ops_without_a_rule(report)),
    }
    return json.dumps(document, indent=2)
