"""Our passes as the command line knows them: names, options and help."""

import re
import shlex

from torch_mlir.passmanager import PassManager

from .._extension import native
from .errors import DriverError
from .flags import parse_boolean
from .pipeline import DECOMPOSE_ALL, DECOMPOSE_SHUFFLE, FOLD_PERMUTES, Step

HELP = f"""
torch-mlir-layout passes:

  --{DECOMPOSE_SHUFFLE}  - Decompose aten.channel_shuffle into split_dim, permute and collapse
  --{DECOMPOSE_ALL}            - The same, then torch-decompose-complex-ops, with its options
  --{FOLD_PERMUTES}              - Choose the layouts that move the fewest bytes
    --target=<value>                 - The lowering that follows: linalg (default), tosa or stablehlo
    --absorb=<value>                 - What matmuls and convolutions take in: none, auto (default) or all
    --pointwise-ops=<names>          - Further ops to treat as pointwise, separated by commas
    --channels-last-io               - Change rank-4 arguments and results to NHWC
"""


def expand(step: Step) -> list[Step]:
    """Replace `decompose-complex-ops` by the two passes that it stands for."""
    if step.name != DECOMPOSE_ALL:
        return [step]
    on_function = step.anchors[-1:] in (("func.func",), ("any",))
    anchors = step.anchors if on_function else (*step.anchors, "func.func")
    return [Step(DECOMPOSE_SHUFFLE, "", anchors), Step("torch-decompose-complex-ops", step.options, anchors)]


def add(manager: PassManager, step: Step) -> None:
    if step.name == FOLD_PERMUTES:
        native.add_fold_permutes(manager, step.anchors, _fold_options(step.options))
    elif step.options.strip():
        raise DriverError(f"{step.name} has no options, but got '{step.options}'")
    else:
        native.add_decompose_channel_shuffle(manager, step.anchors)


def _fold_options(text: str) -> native.Options:
    target, absorb, channels_last_io = "linalg", "auto", False
    pointwise_ops: list[str] = []
    try:
        # MLIR quotes a value with braces as well as with quotation marks.
        for option in shlex.split(re.sub(r"\{([^{}]*)\}", lambda match: shlex.quote(match[1]), text)):
            key, _, value = option.partition("=")
            match key:
                case "target":
                    target = value
                case "absorb":
                    absorb = value
                case "pointwise-ops":
                    pointwise_ops += value.replace(",", " ").split()
                case "channels-last-io":
                    channels_last_io = parse_boolean(key, value)
                case _:
                    raise DriverError(
                        f"unknown option '{key}'; expected target, absorb, pointwise-ops or channels-last-io"
                    )
        return native.Options(target, absorb, pointwise_ops, channels_last_io)
    except ValueError as error:
        raise DriverError(f"{FOLD_PERMUTES}: {error}") from error
