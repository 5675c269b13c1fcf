"""A report as JSON."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields

from .facts import Copies, Facts, Lowered, Outcome
from .groups import group_permutes, ops_without_a_rule


def to_json(report: Facts) -> str:
    permutes = [
        {
            **{key: getattr(group.permute, key) for key in ("function", "shape", "dims", "dtype", "bytes")},
            "count": len(group.places),
            "total_bytes": group.total_bytes,
            "before": asdict(group.permute.before),
            "after": asdict(group.permute.after),
            "remedy": group.permute.remedy or None,
            "source": group.place.source or None,
            "layers": [place.layer for place in group.places if place.layer],
        }
        for group in group_permutes(report)
    ]
    document = {
        **{field.name: getattr(report, field.name) for field in fields(report) if field.repr},
        "copies_before": _copies(report.copies_before),
        "copies_after": _copies(report.copies_after),
        "argument_names": report.argument_names,
        "result_names": report.result_names,
        "input_layouts": dict(report.input_layouts),
        "output_layouts": dict(report.output_layouts),
        "state_layouts": dict(report.state_layouts),
        "rewrites": report.rewrites,
        "lowered": report.lowered and _lowered(report.lowered),
        "quantization": report.lowered and (found := report.lowered.ours.quantization) and found.to_dict(),
        "layers": report.layers and [asdict(layer) for layer in report.layers],
        "layers_error": report.layers_error,
        "permutes": permutes,
        "ops_without_a_rule": list(ops_without_a_rule(report)),
    }
    return json.dumps(document, indent=2)


def _outcome(outcome: Outcome) -> dict[str, object]:
    return {"copies": _copies(outcome.copies) or None, "error": outcome.error}


def _lowered(lowered: Lowered) -> dict[str, object]:
    return {**vars(lowered), "stock": _outcome(lowered.stock), "ours": _outcome(lowered.ours)}


def _copies(copies: Mapping[str, Copies]) -> dict[str, object]:
    return {kind: total._asdict() for kind, total in copies.items()}
