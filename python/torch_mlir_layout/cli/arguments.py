"""The command line of `torch-layout`."""

import argparse
import math
import re
from collections.abc import Sequence
from typing import NoReturn, get_args

from ..passes import Absorb, Target
from ..runner import Engine


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"torch-layout: error: {message} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="torch-layout", description="See and check what the layout optimiser does to a model."
    )
    parser.set_defaults(file="-", output="-")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")

    add_command("bin-dir", "print a folder whose torch-mlir-opt has the layout passes, to put first on PATH")

    explain = add_command("explain", "show which permutes stay, and why")
    _add_model_options(explain)
    formats = explain.add_mutually_exclusive_group()
    for name, purpose in {
        "json": "write JSON instead of a table",
        "dot": "write the graph, coloured by layout, as Graphviz source",
        "svg": "write that graph as SVG",
    }.items():
        formats.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=purpose)
    explain.add_argument("-o", "--output", default="-", metavar="PATH", help="default: standard output")

    verify = add_command("verify", "run the model before and after, and compare the results")
    _add_model_options(verify)
    verify.add_argument(
        "--engine", choices=get_args(Engine), default="jit", help="what runs it; default: jit"
    )
    verify.add_argument("--function", metavar="NAME", help="the function to run; default: every public one")
    verify.add_argument("--dynamic-size", type=_natural, metavar="N", help="the size of every dynamic dim")
    verify.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="I=2x3x8",
        help="the shape of argument I, from 0",
    )
    verify.add_argument(
        "--input",
        type=_input,
        action="append",
        default=[],
        metavar="I=FILE.npy",
        help="the values of argument I",
    )
    verify.add_argument("--seed", type=_natural, default=0, metavar="N", help="for random inputs; default: 0")
    verify.add_argument(
        "--tolerance", type=_tolerance, metavar="X", help="the relative error allowed; default: by dtype"
    )
    return parser.parse_args(argv)


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="torch-dialect MLIR (text, bytecode or -), .pt2 or .onnx"
    )
    parser.add_argument(
        "--target",
        choices=get_args(Target),
        default="linalg",
        help="the lowering to plan for; default: linalg",
    )
    parser.add_argument(
        "--absorb",
        choices=get_args(Absorb),
        default="auto",
        help="how far matmuls and convolutions take in permutes; default: auto",
    )
    parser.add_argument(
        "--pointwise-ops",
        type=lambda names: names.split(","),
        action="extend",
        default=[],
        metavar="OP,...",
        help="further ops to treat as pointwise",
    )
    parser.add_argument(
        "--channels-last-io", action="store_true", help="make rank-4 arguments and results NHWC"
    )
    parser.add_argument(
        "--raw",
        action="store_true",
        help="optimise the IR as it is, without first lowering it to backend form",
    )


def _natural(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number, 0 or more, not {text!r}")
    return int(text)


def _tolerance(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number, 0 or more, not {text!r}")
    return value


def _shape(text: str) -> tuple[int, tuple[int, ...]]:
    if not (match := re.fullmatch(r"([0-9]+)=([0-9]+(?:x[0-9]+)*)", text)):
        raise argparse.ArgumentTypeError(f"expected an index and sizes, as in 0=2x3x8, not {text!r}")
    return int(match[1]), tuple(map(int, match[2].split("x")))


def _input(text: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"([0-9]+)=(.+)", text)):
        raise argparse.ArgumentTypeError(f"expected an index and a file, as in 0=ids.npy, not {text!r}")
    return int(match[1]), match[2]
