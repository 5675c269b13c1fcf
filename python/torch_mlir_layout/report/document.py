"""A report as JSON."""

import json
from dataclasses import asdict

from . import Report
from .groups import group_permutes, ops_without_a_rule


def to_json(report: Report) -> str:
    permutes = [
        {
            "function": group.permute.function,
            "shape": group.permute.shape,
            "dims": group.permute.dims,
            "dtype": group.permute.dtype,
            "bytes": group.permute.bytes,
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
        "permutes_before": report.permutes_before,
        "permutes_after": report.permutes_after,
        "bytes_before": report.bytes_before,
        "bytes_after": report.bytes_after,
        "proven_minimal": report.proven_minimal,
        "has_dynamic_sizes": report.has_dynamic_sizes,
        "permutes": permutes,
        "ops_without_a_rule": list(ops_without_a_rule(report)),
    }
    return json.dumps(document, indent=2)
