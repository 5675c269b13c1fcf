"""Takes ONNX's conformance cases through `torch-layout compile --verify`, against ONNX Runtime.

Only the first input of a case stays an argument. The others become weights, as in a real model. A case is
kept if it takes and returns plain tensors, and ONNX Runtime gives its published results.
"""

import io
import pickle
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime

from torch_mlir_layout import cli
from torch_mlir_layout.system.cache import cached

from . import campaign
from .results import Kind, Verdict, refusal

_DTYPES = ("float32", "float16", "int8", "uint8", "int32", "int64", "bool")
_LEFT_OUT = re.compile("expanded|random|bernoulli|training|dropout|_sce_|nllloss|cast|tfidf")
# Models are marked with no later versions than these, which ONNX Runtime reads.
_IR_VERSION, _NEWEST_OPSET = 10, 23
# The command's exit status when the results differ.
_MISMATCH = 1

Case = tuple[bytes, np.ndarray]
"""The content of an ONNX file, and its one argument."""


@cache
def load_cases(folder: Path) -> dict[str, Case]:
    key = [onnx.__version__.encode(), onnxruntime.__version__.encode(), Path(__file__).read_bytes()]
    return pickle.loads(cached(folder / "cache", key, lambda: pickle.dumps(_collect())))


def _collect() -> dict[str, Case]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        published = collect_testcases()
    cases = {}
    for case in published:
        inputs, outputs = case.data_sets[0]
        if inputs and not _LEFT_OUT.search(case.name) and all(map(_is_plain, (*inputs, *outputs))):
            argument, *weights = map(np.asarray, inputs)
            model = _with_weights(case.model, weights)
            if _runtime_agrees(model, argument, outputs):
                cases[case.name.removeprefix("test_")] = model.SerializeToString(), argument
    return cases


def _is_plain(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.name in _DTYPES


def _with_weights(model: onnx.ModelProto, weights: Sequence[np.ndarray]) -> onnx.ModelProto:
    names = [value.name for value in model.graph.input[1:]]
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights, names))
    del model.graph.input[1 : 1 + len(weights)]
    model.ir_version = _IR_VERSION
    for opset in model.opset_import:
        opset.version = min(opset.version, _NEWEST_OPSET)
    return model


def _runtime_agrees(model: onnx.ModelProto, argument: np.ndarray, published: Sequence[np.ndarray]) -> bool:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        results = session.run(None, {model.graph.input[0].name: argument})
        for result, expected in zip(results, published, strict=True):
            np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-4)
    except Exception:
        return False
    return True


def judge_file(case: Case, output_type: str, engine: str) -> Verdict:
    content, argument = case
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()) as messages:
        Path(folder, "model.onnx").write_bytes(content)
        np.save(f"{folder}/argument.npy", argument)
        files = [f"{folder}/model.onnx", "-o", f"{folder}/model.mlir", f"--input=0={folder}/argument.npy"]
        status = cli.main(["compile", *files, "--output-type", output_type, "--verify", "--engine", engine])
    if status == 0:
        return Verdict(Kind.MATCH)
    message = messages.getvalue().replace(f"{folder}/", "")
    return Verdict(Kind.WRONG, message) if status == _MISMATCH else refusal(message)


def _judge(folder: Path, output_type: str, engine: str, name: str) -> Verdict:
    return judge_file(load_cases(folder)[name], output_type, engine)


def main(argv: Sequence[str] | None = None) -> int:
    options = campaign.new_parser(__doc__).parse_intermixed_args(argv)
    output_type, engine = campaign.route(options)
    judge = partial(_judge, options.folder, output_type, engine)

    def warm_up() -> None:
        # The second has a repair, which loads PyTorch's tracer.
        for name in ("relu", "lrn"):
            _judge(options.folder, output_type, "jit", name)

    def op_of(name: str) -> str:
        return f"onnx.{onnx.load_from_string(cases[name][0]).graph.node[-1].op_type}"

    cases = load_cases(options.folder)
    sweep = campaign.Sweep(f"onnx-{output_type}-{engine}", cases, judge, warm_up, op_of)
    return campaign.run(sweep, options)


if __name__ == "__main__":
    sys.exit(main())
