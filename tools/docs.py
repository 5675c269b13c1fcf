"""Rewrites the generated parts of the docs: two pages, the known faults, and the counts in e2e/published."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from e2e.published import published, rows
from torch_mlir_layout.faults import every_fault
from torch_mlir_layout.faults.fault import EVERY_OUTPUT, Fault, Stage

from . import op_list, rewrite_list

ROOT = Path(__file__).parents[1]
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_HEADLINE_ON_TOSA = {
    "convnextv2_atto": "ConvNeXtV2-atto",
    "shufflenet_v2": "ShuffleNetV2",
    "mobilenet_v2": "MobileNetV2",
}
_HEADLINE_IN_TORCH = {"convnextv2_atto": "ConvNeXtV2-atto", "segformer_b0": "SegFormer-b0"}


def _markdown(header: Sequence[str], body: Sequence[Sequence[str]], align: str) -> str:
    return "".join(
        f"| {' | '.join(cells)} |\n" for cells in (header, ["---", *[align] * len(header[1:])], *body)
    )


def _by_model(table: str, cell: Callable[..., str]) -> str:
    cells = {(row.pop("model"), row.pop("optimiser")): cell(**row) for row in rows(table)}
    models, optimisers = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    body = [[model, *(cells.get((model, name), "fails") for name in optimisers)] for model in models]
    return _markdown(["Model", *optimisers], body, "---:")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _headline() -> str:
    body = []
    for model, title in _HEADLINE_ON_TOSA.items():
        counts = published("tosa", "transposes")[model]
        best = min(counts["Stock"], counts["Stock inlined"])
        theirs = f"{_counted(best, 'transpose')} after TOSA's own pass"
        body.append([f"{title}, lowered to TOSA", theirs, _counted(counts["Plugin"], "transpose")])
    for model, title in _HEADLINE_IN_TORCH.items():
        counts = published("permutes", "permutes")[model]
        best = min(("ONNX Runtime", "ExecuTorch"), key=counts.__getitem__)
        ours = f'{_counted(counts["absorb=all"], "permute")} with `absorb="all"`'
        body.append([f"{title}, before lowering", f"{_counted(counts[best], 'permute')} after {best}", ours])
    return _markdown(["Model", "The strongest baseline leaves", "The plugin leaves"], body, "---")


def _faults(rows: list[Fault]) -> str:
    body = [
        [
            "Many ops" if fault.ops.endswith("*") else ", ".join(f"`{op}`" for op in fault.ops.split()),
            "Every output" if fault.output_types == EVERY_OUTPUT else ", ".join(fault.output_types),
            f"{fault.cause}.",
            "Repaired" if fault.repair or isinstance(fault.step, Stage) else "Refused",
        ]
        for fault in rows
    ]
    return _markdown(["Ops", "On the way to", "What goes wrong", "It is"], body, "---")


def _coverage() -> str:
    """One row for each set of outputs, which is far shorter than one for each op."""
    reached: dict[str, set[str]] = defaultdict(set)
    for row in rows("coverage"):
        reached[row["op"]] |= {row["output"]} if row["reaches"] == "yes" else set()
    groups = defaultdict(list)
    for op, outputs in sorted(reached.items()):
        source = "ONNX" if op.startswith("onnx.") else "PyTorch"
        cells = ["yes" if output in outputs else "no" for output in EVERY_OUTPUT]
        groups[source, *cells].append(op.removeprefix("onnx.").removeprefix("nn.functional."))
    body = [
        [*cells, str(len(ops)), ", ".join(f"`{op}`" for op in ops)]
        for cells, ops in sorted(groups.items(), reverse=True)
    ]
    return _markdown(["From", "Linalg", "TOSA", "StableHLO", "Count", "Ops"], body, "---")


def pages() -> dict[Path, str]:
    """What each file that is generated, wholly or in part, should hold."""
    tables = {
        "onnx_faults": _faults([fault for fault in every_fault() if fault.name.startswith("onnx_")]),
        "aten_faults": _faults([fault for fault in every_fault() if not fault.name.startswith("onnx_")]),
        "coverage": _coverage(),
        "headline": _headline(),
        "permutes": _by_model("permutes", "{permutes} ({megabytes})".format),
        "tosa": _by_model(
            "tosa",
            lambda transposes, constant_transposes: (
                transposes + (f", and {constant_transposes} on constants" if int(constant_transposes) else "")
            ),
        ),
    }
    found = {ROOT / "docs/ops.md": op_list.page(), ROOT / "docs/rewrites.md": rewrite_list.page()}
    for path in (
        ROOT / "README.md",
        *(ROOT / f"docs/{name}.md" for name in ("benchmarks", "coverage", "faults")),
    ):
        found[path] = _GENERATED.sub(
            lambda match: match[1] + tables[match[2]] + match[3], path.read_text("utf-8")
        )
    return found


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
