"""Runs a lit test's pass on its first function, and shortens the IR before and after for the docs."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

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
    lines = run_lines(test)
    first = next(index for index, line in enumerate(lines) if _DRIVER.match(line))
    driver = f"{shlex.quote(sys.executable)} -m torch_mlir_layout.opt"
    dumping = f"--mlir-print-ir-before={pass_name} --mlir-print-ir-after={pass_name}"
    command = _DRIVER.sub(lambda _: f"{driver} {dumping}", re.split(r" [|>] ", lines[first])[0])
    with tempfile.TemporaryDirectory() as scratch:
        paths = {"%s": test, "%S": test.parent, "%t": Path(scratch) / "test"}
        script = " && ".join([*lines[:first], command])
        script = re.sub("%[sSt]", lambda match: shlex.quote(str(paths[match[0]])), script)
        result = subprocess.run(script, shell=True, capture_output=True, text=True)
    dumps = re.split(r"(?m)^// -+// IR Dump .*", result.stderr)[1:3]
    if result.returncode or len(dumps) != 2:
        raise ValueError(f"the first command of {test} must run --{pass_name}:\n{result.stderr}")
    return dumps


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
    """Keeps the last op of each kind before any other, and an op that computes before one that moves."""
    kinds = [kind for kind, _ in ops]
    ranked = sorted(range(len(ops)), key=lambda at: (kinds[at + 1 :].count(kinds[at]), kinds[at] in _MOVES))
    kept = ranked if len(ops) <= _MOST_LINES else ranked[: _MOST_LINES - 1]
    lines = [f"  {ops[at][1]}" for at in sorted(kept)]
    return (
        lines if kept == ranked else [*lines, f"  // {len(ops) - len(kept)} of {len(ops)} ops are not shown"]
    )
