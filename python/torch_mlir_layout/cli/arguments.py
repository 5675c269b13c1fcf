"""The command line of `torch-layout`."""

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, get_args

from ..failures import plain
from ..mlir.names import index_or_name
from ..options import IREE_INPUT, OUTPUT_TYPES, PYTORCH, Options, parse_layout
from ..runner import Engine
from ..runner.iree import MAX_THREADS
from ..targets import LOWERINGS, PRESETS, Absorb, named_target, target_for

_PASSED_ON = (
    "absorb",
    "fast_math",
    "disable",
    "pointwise_ops",
    "channels_last_io",
    "int32_inputs",
    "quantized_io",
    "raw",
)
# The suffixes of formats that no command writes, and of those that only `compile` does.
_FOREIGN_SUFFIXES = (
    *(".onnx", ".ort", ".vgf", ".pte", ".tflite", ".pt", ".pth", ".ptl", ".safetensors", ".gguf"),
    *(
        ".pb",
        ".h5",
        ".keras",
        ".mlmodel",
        ".mlpackage",
        ".engine",
        ".npy",
        ".npz",
        ".so",
        ".o",
        ".a",
        ".wasm",
    ),
)
_COMPILED_SUFFIXES = (".vmfb", ".pt2", ".tosa", ".mlirbc")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"torch-layout: error: {plain(message)} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="torch-layout",
        description="Compile a model with the layout optimiser, or see and check what that does.",
    )
    parser.set_defaults(file="-", output="-", input=[], seed=0, tolerance=None, function=None)
    parser.set_defaults(output_type=None, engine=None, verify=True, more_files=[])
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")

    add_command("bin-dir", "print a folder whose torch-mlir-opt has the layout passes, to put first on PATH")

    explain = add_command("explain", "show which permutes stay and which layers get a loop nest, and why")
    _add_model_options(explain)
    formats = explain.add_mutually_exclusive_group()
    for name, purpose in {
        "json": "write JSON instead of a table",
        "dot": "write the graph, coloured by layout, as Graphviz source",
        "svg": "write that graph as SVG",
    }.items():
        formats.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=purpose)
    explain.add_argument("-o", "--output", default="-", metavar="PATH", help="default: standard output")

    for name, what in {"permutes": "transposes", "bytes": "bytes of copies"}.items():
        purpose = f"exit with 1 if the lowered model has more {what}, or does not lower"
        explain.add_argument(f"--max-{name}", type=_natural, metavar="N", help=purpose)

    compile = add_command("compile", "write the optimised module")
    _add_model_options(compile)
    compile.add_argument(
        "more_files",
        nargs="*",
        metavar="FILE",
        help="for a .vmfb file, more models, each named after its file",
    )
    compile.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="PATH",
        help="MLIR, .vmfb for IREE, .pt2 for PyTorch, .tosa for an NPU, or - for standard output",
    )
    compile.add_argument(
        "--output-type",
        type=str.lower,
        choices=(*OUTPUT_TYPES, IREE_INPUT),
        help="default: that of --target, or torch if there is none",
    )
    compile.add_argument(
        "--emit-bytecode", action="store_true", help="the default for a PATH ending in .mlirbc"
    )
    compile.add_argument(
        "--verify",
        action=argparse.BooleanOptionalAction,
        help="first compare with PyTorch or ONNX Runtime; the default for .vmfb, .pt2 and .tosa",
    )
    _add_run_options(compile)

    verify = add_command("verify", "run the model before and after, and compare the results")
    _add_model_options(verify)
    _add_run_options(verify)

    profile = add_command(
        "profile", "show the time of each layer on one thread, against the processor's peak"
    )
    _add_model_options(profile)
    profile.add_argument("--json", action="store_true", help="write JSON instead of a table")
    profile.add_argument("-o", "--output", default="-", metavar="PATH", help="default: standard output")
    _add_sample_options(profile)
    profile.set_defaults(output_type=IREE_INPUT)

    tune = add_command(
        "tune", "compare tiles on a CPU or plans on an Ethos-U, and write the best as a target"
    )
    _add_model_options(tune)
    tune.add_argument("-o", "--output", required=True, metavar="PATH", help="the target file to write")
    tune.add_argument(
        "--budget", type=_amount, default=600, metavar="SECONDS", help="the time to spend; default: 600"
    )
    tune.add_argument("--threads", type=_threads, default=1, metavar="N", help="to run on; default: 1")
    tune.add_argument("--max-sram", type=_amount, metavar="KIB", help="on an Ethos-U, the most SRAM to take")
    _add_sample_options(tune)
    _add_tolerance(tune)
    tune.set_defaults(output_type=IREE_INPUT)

    arguments = parser.parse_args(argv)
    if arguments.command != "bin-dir":
        try:
            _check_output_name(arguments)
            arguments.options = _options(arguments)
        except ValueError as error:
            commands.choices[arguments.command].error(str(error))
    return arguments


def _check_output_name(arguments: argparse.Namespace) -> None:
    suffix, compiles = Path(arguments.output).suffix.lower(), arguments.command == "compile"
    if suffix in _FOREIGN_SUFFIXES or (suffix in _COMPILED_SUFFIXES and not compiles):
        advice = "; name the output .mlir, .mlirbc, .vmfb, .pt2 or .tosa" if compiles else ""
        raise ValueError(f"{arguments.command} writes no {suffix} file{advice}")


def _options(arguments: argparse.Namespace) -> Options:
    """The target, the output type, the engine and the name of the output each imply the others."""
    suffix = Path(arguments.output).suffix.lower() if arguments.command == "compile" else None
    if suffix == ".tosa":
        if arguments.emit_bytecode or {arguments.output_type, arguments.engine} - {None, "tosa"}:
            raise ValueError("a .tosa file goes with no --emit-bytecode, and no other output type or engine")
        arguments.output_type = arguments.engine = "tosa"
    if arguments.more_files and suffix != ".vmfb":
        raise ValueError("only a .vmfb file holds several models")
    output_type, needed = arguments.output_type, "tosa" if arguments.engine == "tosa" else None
    if suffix == ".vmfb" and (arguments.emit_bytecode or needed):
        raise ValueError(f"a .vmfb file goes with no {'--engine tosa' if needed else '--emit-bytecode'}")
    if suffix == ".pt2" and (arguments.emit_bytecode or output_type or arguments.engine not in (None, "jit")):
        raise ValueError("a .pt2 file goes with no --emit-bytecode, --output-type or --engine")
    wish = None if arguments.target is None else named_target(arguments.target)
    target = target_for(output_type or needed, wish)
    if needed and target.base != needed:
        raise ValueError(f"--engine tosa cannot run {LOWERINGS[target.base]}")
    stays_torch = suffix not in (None, ".vmfb") and not (wish or needed)
    return Options.of(
        PYTORCH if suffix == ".pt2" else output_type or ("torch" if stays_torch else LOWERINGS[target.base]),
        target,
        vmfb=suffix == ".vmfb",
        input_layouts=dict(arguments.input_layout),
        output_layouts=dict(arguments.output_layout),
        **{name: getattr(arguments, name) for name in _PASSED_ON},
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        type=str.lower,
        choices=get_args(Engine),
        help="what runs it; default: iree for linalg if it is installed, or jit",
    )
    _add_sample_options(parser)
    _add_tolerance(parser)


def _add_sample_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--function", metavar="NAME", help="the function to run; default: every public one")
    parser.add_argument(
        "--input",
        type=_input,
        action="append",
        default=[],
        metavar="I=FILE.npy",
        help="the values of argument I",
    )
    parser.add_argument("--seed", type=_natural, default=0, metavar="N", help="for random inputs; default: 0")


def _add_tolerance(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tolerance", type=_amount, metavar="X", help="the relative error allowed; default: by dtype"
    )


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="torch-dialect MLIR (text, bytecode or -), .pt2 or .onnx"
    )
    parser.add_argument(
        "--target",
        metavar="TARGET",
        help=f"{', '.join(PRESETS)} or a TOML file; default: linalg, or as other options imply",
    )
    parser.add_argument(
        "--absorb",
        type=str.lower,
        choices=get_args(Absorb),
        default="auto",
        help="how far matmuls and convolutions take in permutes; default: auto",
    )
    parser.add_argument(
        "--fast-math",
        action="store_true",
        help="allow rewrites that round more, or spread a NaN to its neighbours",
    )
    for flag, what, purpose in (
        ("--disable", "NAME,...", "rewrites or nests to turn off"),
        ("--pointwise-ops", "OP,...", "further ops to treat as pointwise"),
    ):
        parser.add_argument(flag, type=_names, action="extend", default=[], metavar=what, help=purpose)
    parser.add_argument(
        "--channels-last-io", action="store_true", help="make rank-4 arguments and results NHWC"
    )
    for side, what in {"input": "take argument", "output": "return result"}.items():
        parser.add_argument(
            f"--{side}-layout",
            type=_layout,
            action="append",
            default=[],
            metavar="I=0,2,3,1",
            help=f"{what} I with its dims in this order; I=auto lets the planner pick",
        )
    parser.add_argument("--int32-inputs", action="store_true", help="take int64 arguments as int32")
    parser.add_argument(
        "--quantized-io", action="store_true", help="in TOSA, take and return a quantized model's int8"
    )
    parser.add_argument(
        "--raw",
        action="store_true",
        help="optimise the IR as it is, without first lowering it to backend form",
    )
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="I=2x3x8",
        help="the shape of argument I, which is its name or its index from 0",
    )
    parser.add_argument(
        "--dynamic-size", type=_natural, metavar="N", help="the size of every other dynamic dim"
    )


def _names(text: str) -> list[str]:
    return text.split(",")


def _natural(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def _threads(text: str) -> int:
    if not 1 <= (count := _natural(text)) <= MAX_THREADS:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {MAX_THREADS}, not {text!r}")
    return count


def _amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number, 0 or more, not {text!r}")
    return value


def _shape(text: str) -> tuple[int | str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"(.+)=([0-9]+(?:x[0-9]+)*)", text)):
        raise argparse.ArgumentTypeError(
            f"expected an index or a name and sizes, as in 0=2x3x8, not {text!r}"
        )
    return index_or_name(match[1]), tuple(map(int, match[2].split("x")))


def _layout(text: str) -> object:
    try:
        return parse_layout(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _input(text: str) -> tuple[int | str, str]:
    if not (match := re.fullmatch(r"([^=]+)=(.+)", text)):
        raise argparse.ArgumentTypeError(
            f"expected an index or a name and a file, as in 0=ids.npy, not {text!r}"
        )
    return index_or_name(match[1]), match[2]
