"""Runs a lit test's pass on its first function, and shortens the IR before and after for the docs."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from torch_mlir_layout.opt import arguments
from torch_mlir_layout.opt.driver import Driver

_MOST_LINES = 7
_WIDTH = 110
_VALUE = re.compile(r"%[\w.+-]+")
_MOVES = ("aten.view", "aten.unsqueeze", "aten.permute", "aten.slice.Tensor")
_TENSOR = re.compile(r"!torch\.vtensor<\[([^\]]*)\],(?:!torch\.)?(\w+)>")
_DRIVER = re.compile(r"torch-(?:mlir|layout)-opt")


def run_lines(test: Path) -> list[str]:
    return re.findall(r"(?m)^// RUN: (.*)", test.read_text())


def example(test: Path, pass_name: str) -> str:
    before, after = (_shortened(dump) for dump in _dumps(test, pass_name))
    if before == after:
        raise ValueError(f"--{pass_name} must change the first function of {test}")
    return "\n".join(["// Before", *before, "// After", *after])


def _dumps(test: Path, pass_name: str) -> list[str]:
    """The module before and after the pass, as the test's first command with the driver runs it."""
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "wb") as output:
        paths = {"%s": test, "%S": test.parent, "%t": Path(scratch, "test")}
        for line in run_lines(test):
            line = re.sub("%[sSt]", lambda match: shlex.quote(str(paths[match[0]])), line)
            if _DRIVER.match(line):
                break
            subprocess.run(line, shell=True, check=True)
        words = shlex.split(re.split(r" [|>] ", line)[0])[1:]
        words += [f"--mlir-print-ir-{when}={pass_name}" for when in ("before", "after")]
        failed = Driver(*arguments.split([*words, f"--mlir-print-ir-tree-dir={scratch}"])).write(output)
        dumps = [file.read_text() for file in sorted(Path(scratch).rglob("*.mlir"))]
    if failed or len(dumps) < 2:
        raise ValueError(f"the first command of {test} must run --{pass_name}")
    return dumps[:2]


def _types(text: str) -> str:
    def short(tensor: re.Match[str]) -> str:
        return "x".join(filter(None, [*tensor[1].split(","), tensor[2]])).removesuffix("xf32")

    return _TENSOR.sub(short, text).replace("!torch.", "")


def _shortened(module: str) -> list[str]:
    header, *body = _types(module[module.index("func.func") :]).splitlines()
    names: dict[str, str] = {}
    ops: list[tuple[str, str]] = []
    for line in map(str.strip, body):
        result, _, rest = line.partition(" = ") if line.startswith("%") else ("", "", line)
        rest, _, types = rest.rpartition(" : ") if " : " in rest else (rest, "", "")
        op, _, operands = rest.removeprefix("torch.").partition(" ")
        operands = _VALUE.sub(lambda value: names.get(value[0], value[0]), operands)
        type_ = types.rpartition("-> ")[2]
        if op.startswith("constant."):
            names[result] = operands.replace("9223372036854775807", "end") or "none"
            if op == "constant.float":
                names[result] = f"{float(operands):g}" if "0x" not in operands else operands
        elif op == "prim.ListConstruct":
            names[result] = f"[{operands.strip()}]"
        elif op.startswith("vtensor.literal"):
            names[result] = f"const<{type_}>"
        elif op == "return":
            break
        elif result:
            values = _VALUE.findall(result)
            names.update(
                {value: f"%{len(ops)}" + (f"#{at}" if at else "") for at, value in enumerate(values)}
            )
            operands = re.sub(r" ?\{.*\}", "", operands)
            ops.append((op, _fitted(f"%{len(ops)} = {op} {operands}", f" : {type_}")))
    signature = re.sub(r"func\.func.*?@\w+| attributes .*| \{$", "", header)
    return [_fitted(f"func{signature}", ""), *_most_telling(ops), *([] if ops else [f"  return {operands}"])]


def _fitted(text: str, ending: str) -> str:
    room = _WIDTH - len(ending)
    return (text if len(text) <= room else text[: text.rindex(" ", 0, room - 4)] + " ...") + ending


def _most_telling(ops: list[tuple[str, str]]) -> list[str]:
    """Keeps the last op of each kind before any other, and one that computes a tensor before the rest."""
    kinds = [kind for kind, _ in ops]
    is_minor = [kind in _MOVES or line.endswith(" : int") for kind, line in ops]
    ranked = sorted(range(len(ops)), key=lambda at: (kinds[at + 1 :].count(kinds[at]), is_minor[at]))
    kept = ranked if len(ops) <= _MOST_LINES else ranked[: _MOST_LINES - 1]
    lines = [f"  {ops[at][1]}" for at in sorted(kept)]
    return (
        lines if kept == ranked else [*lines, f"  // {len(ops) - len(kept)} of {len(ops)} ops are not shown"]
    )
