"""What a schedule needs to know of a processor, taken from IREE's own description of its target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ..system.processor import features_in
from .compiler import describe_target

_TARGET = re.compile(r'#hal\.executable\.target<"([^"]*)"')
# By the bytes of a vector, a feature and its instruction that adds up four products of bytes in each lane.
_BYTE_DOTS = {
    64: {"avx512vnni": "llvm.x86.avx512.vpdpbusd.512"},
    32: {"avxvnni": "llvm.x86.avx512.vpdpbusd.256", "avx512vnni": "llvm.x86.avx512.vpdpbusd.256"},
    16: {"dotprod": "llvm.aarch64.neon.sdot", "avx512vnni": "llvm.x86.avx512.vpdpbusd.128"},
}
# The same for two products of 16 bits.
_SHORT_DOTS = {
    64: {"avx512bw": "llvm.x86.avx512.pmaddw.d.512"},
    32: {"avx2": "llvm.x86.avx2.pmadd.wd"},
    16: {"sse2": "llvm.x86.sse2.pmadd.wd"},
}


@dataclass(frozen=True)
class Machine:
    vector_bytes: int
    registers: int
    features: frozenset[str] = frozenset()
    architecture: str = "x86_64"
    cache_bytes: int = 1 << 19
    """What a core's own cache holds at the least. IREE does not say."""
    stack_bytes: int = 1 << 15

    @property
    def converts_halves(self) -> bool:
        return "f16c" in self.features or self.architecture == "aarch64"

    def byte_dot(self, lanes: int) -> str | None:
        return self._first(_BYTE_DOTS, lanes)

    def short_dot(self, lanes: int) -> str | None:
        return self._first(_SHORT_DOTS, lanes)

    def _first(self, table: dict[int, dict[str, str]], lanes: int) -> str | None:
        return next((name for key, name in table.get(4 * lanes, {}).items() if key in self.features), None)


def machine_for(flags: Sequence[str]) -> Machine | None:
    """The processor that IREE compiles for under these flags. None for any other device, or for several."""
    return _ask_iree(tuple(flag for flag in flags if re.match("--iree-(hal|llvmcpu)-(?!dump)", flag)))


@cache
def _ask_iree(flags: tuple[str, ...]) -> Machine | None:
    target = describe_target(flags)
    fields = dict(re.findall(r'(\w+) = "?(\w+)', target))
    if _TARGET.findall(target) != ["llvm-cpu"]:
        return None
    features, architecture = features_in(target), fields["target_triple"].replace("arm64", "aarch64")
    has_many = "avx512f" in features or architecture in ("aarch64", "riscv64")
    # Without a multiply-add, each product takes a register.
    registers = 32 if has_many else 16 if "fma" in features else 15
    stack = min(int(fields["max_stack_allocation_size"]), Machine.stack_bytes)
    width = min(max(int(fields["native_vector_size"]), 16), 64)
    return Machine(width, registers, features, architecture, stack_bytes=stack)
