"""Imports point down the package's layers."""

import ast
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python" / "torch_mlir_layout"
LAYERS = [
    *("_native", "_extension", "failures", "pass_names", "system", "hosts", "mlir", "targets", "options"),
    *(
        "report",
        "operators",
        "fx_importer",
        "guards",
        "quantized",
        "faults",
        "importer",
        "lowering",
        "pipeline",
        "passes",
        "cpu",
        "runner",
    ),
    *(
        "verification",
        "exporter",
        "compiler",
        "explain",
        "profile",
        "tuning",
        "vela",
        "tuning_by_vela",
        "api",
        "dynamo",
        "opt",
        "cli",
    ),
]
# Its public functions are slices of the pipeline, whose stages are the other files of that folder.
ABOVE_THEIR_FOLDER = {"lowering/__init__.py": "passes"}


def imports_of(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)


def test_no_import_points_up():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        name = path.relative_to(PACKAGE)
        layer = ABOVE_THEIR_FOLDER.get(str(name), name.parts[0].removesuffix(".py"))
        assert set(imports_of(path)) <= set(LAYERS[: LAYERS.index(layer) + 1]), path
