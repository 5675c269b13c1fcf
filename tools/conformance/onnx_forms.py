"""Draws models of one ONNX op each from its schema, compiles them, and compares them with ONNX Runtime.

A case is named by its op and a number, as in `Pad.3`. A model with dynamic sizes is called at two sizes.
"""

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

import torch_mlir_layout
from torch_mlir_layout import runner
from torch_mlir_layout.failures import CompileError, ExecutionError, VerificationError
from torch_mlir_layout.importer.onnx.runtime import onnx_runtime
from torch_mlir_layout.verification.comparison import compare, default_tolerance

from . import campaign
from .onnx_draws import Case, Unsuitable, draw_case, schemas
from .onnx_recipes import RECIPES
from .results import Kind, Verdict, refusal

_ATTEMPTS = 30

Arrays = Sequence[np.ndarray]


def case_names(depth: int) -> list[str]:
    """An op gets two cases, and two more for each attribute or optional input, times `depth`."""
    names = []
    for op in sorted(RECIPES):
        newest = schemas(op)[-1]
        choices = len(newest.attributes) + min(newest.max_input - newest.min_input, 5)
        names += [f"{op}.{number}" for number in range((2 + 2 * choices) * depth)]
    return names


def case_named(name: str, may_be_dynamic: bool = True) -> tuple[Case, list[Arrays]] | None:
    """The first draw that ONNX Runtime runs, with its results for each call."""
    op = name.partition(".")[0]
    for attempt in range(_ATTEMPTS):
        try:
            case = draw_case(op, RECIPES[op], f"{name} {attempt}", may_be_dynamic)
        except Unsuitable:
            continue
        with suppress(ValueError):
            oracle = onnx_runtime(case.model)
            expected = [oracle.run(*arguments).results for arguments in case.calls]
            for value, array in zip(case.model.graph.output, expected[0], strict=True):
                dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
                value.type.CopyFrom(helper.make_tensor_type_proto(dtype, [None] * array.ndim))
            return case, expected
    return None


def _reference_gives(results: Arrays, model: onnx.ModelProto, arguments: Arrays, tolerance: float) -> bool:
    feeds = {value.name: array for value, array in zip(model.graph.input, arguments, strict=True)}
    try:
        with warnings.catch_warnings(action="ignore"):
            compare(results, list(map(np.asarray, ReferenceEvaluator(model).run(None, feeds))), tolerance)
    except Exception:  # It lacks many forms, and its errors share no narrower base.
        return False
    return True


def judge(output_type: str, engine: runner.Engine, name: str) -> Verdict:
    # TOSA's tools need every size.
    if not (found := case_named(name, may_be_dynamic=engine != "tosa")):
        return Verdict(Kind.LEFT_OUT, "ONNX Runtime runs no draw of it")
    case, expected = found
    try:
        module = torch_mlir_layout.compile(case.model, output_type=output_type)
    except CompileError as error:
        return Verdict(Kind.REFUSED, str(error))
    try:
        (function,) = runner.load_all(module, engine=engine, check_bounds=engine == "jit").values()
        for arguments, wanted in zip(case.calls, expected, strict=True):
            results, tolerance = function(*arguments), default_tolerance([*arguments, *wanted])
            compare(results, wanted, tolerance)
    except VerificationError as error:
        if _reference_gives(results, case.model, arguments, tolerance):
            return Verdict(Kind.LEFT_OUT, "ONNX Runtime differs from ONNX's reference, which we match")
        return Verdict(Kind.WRONG, str(error))
    except (CompileError, ExecutionError) as error:
        # Only `check_bounds` adds those checks, so that a module would run on without a word.
        return Verdict(Kind.WRONG, str(error)) if "op verification" in str(error) else refusal(str(error))
    return Verdict(Kind.MATCH)


def main(argv: Sequence[str] | None = None) -> int:
    parser = campaign.new_parser(__doc__)
    parser.add_argument("--depth", type=int, default=1, help="draw so many times as many cases of each op")
    options = parser.parse_intermixed_args(argv)
    output_type, engine = campaign.route(options)
    # LRN has a repair, which loads PyTorch's tracer.
    warm_up = partial(judge, output_type, "jit", "LRN.0")
    title = f"onnx-forms-{output_type}-{engine}"
    return campaign.run(
        campaign.Sweep(title, case_names(options.depth), partial(judge, output_type, engine), warm_up),
        options,
    )


if __name__ == "__main__":
    sys.exit(main())
