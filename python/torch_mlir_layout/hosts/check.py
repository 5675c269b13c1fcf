"""Tries a host that we have not tested. Run as a program, it prints the ops that differ from their rows."""

import struct
import sys

from .._extension import native
from ..failures import first_line
from . import HOSTS, Host
from .signatures import changed_ops


def _hex(*values: int) -> str:
    return struct.pack(f"<{len(values)}f", *values).hex().upper()


# It takes a pass, a pattern, types, and both kinds of weight through the C API.
_CASE = f"""
!wide = !torch.vtensor<[2,3],f32>
!tall = !torch.vtensor<[3,2],f32>
!image = !torch.vtensor<[1,4,2],f32>
func.func @weights(%x: !wide) -> !wide {{
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %swap = torch.prim.ListConstruct %one, %zero : (!torch.int, !torch.int) -> !torch.list<int>
  %dense = torch.vtensor.literal(dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>) : !tall
  %resource = torch.vtensor.literal(dense_resource<blob> : tensor<3x2xf32>) : !tall
  %0 = torch.aten.permute %x, %swap : !wide, !torch.list<int> -> !tall
  %1 = torch.aten.mul.Tensor %0, %dense : !tall, !tall -> !tall
  %2 = torch.aten.mul.Tensor %1, %resource : !tall, !tall -> !tall
  %3 = torch.aten.permute %2, %swap : !tall, !torch.list<int> -> !wide
  return %3 : !wide
}}
{{-# dialect_resources: {{builtin: {{blob: "0x04000000{_hex(7, 8, 9, 10, 11, 12)}"}}}} #-}}
"""
_SHUFFLE = """
func.func @shuffle(%x: !image) -> !image {
  %groups = torch.constant.int 2
  %0 = torch.aten.channel_shuffle %x, %groups : !image, !torch.int -> !image
  return %0 : !image
}
"""
_TRANSPOSED_WEIGHTS = (
    "[[1.000000e+00, 3.000000e+00, 5.000000e+00], [2.000000e+00, 4.000000e+00, 6.000000e+00]]",
    _hex(7, 9, 11, 8, 10, 12),
)


def _run_case(host: Host, with_shuffle: bool) -> None:
    module = host.ir.Module.parse(_CASE + (_SHUFFLE if with_shuffle else ""), host.new_context())
    passes = host.PassManager("builtin.module", module.context)
    for name in ("torch-decompose-channel-shuffle", "torch-fold-permutes"):
        for one in native.passes_named(name, native.Options("linalg", "auto", (), False)):
            one.add_to(passes, [])
    passes.run(module.operation)
    text = str(module)
    if "permute" in str(module.body.operations[0]) or "channel_shuffle" in text:
        raise RuntimeError("the passes left a permute or a shuffle")
    if not all(weight in text for weight in _TRANSPOSED_WEIGHTS):
        raise RuntimeError("the passes did not transpose a weight as they should")


def main(package: str) -> None:
    host = HOSTS[package]
    try:
        changed = changed_ops(host)
        native.bind_host(package, host.library, False, changed)
        _run_case(host, with_shuffle="torch.aten.channel_shuffle" not in changed)
    except Exception as error:
        sys.exit(" ".join(str(error).splitlines()[:2]) or first_line(error))
    print(*changed)


if __name__ == "__main__":
    main(sys.argv[1])
