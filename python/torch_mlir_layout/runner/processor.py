"""Tells whether this machine's processor has the instructions that a binary of IREE's may use."""

import platform
import re
from contextlib import suppress
from functools import cache

from ..system.processor import features_in, processor_lines

# IREE keeps the attribute of each device as text, for the error that the device is not found.
_DEVICE = re.compile(rb"not found or unavailable: (#hal\.device\.[ -~]*)")
_DEVICE_KIND = re.compile(rb'#hal\.device\.target<"([^"]*)')
_TARGET = re.compile(r'#hal\.executable\.target<"llvm-cpu".*?target_triple = "([^-"]*)')
# LLVM uses these for arithmetic. The others serve ciphers or the kernel, and virtual machines hide some.
_USED = re.compile(
    r"(ss?se|avx(?!512vp2)|amx|fma|bmi|sve|sme)[\w.-]*|f16c|xop|tbm|gfni|lzcnt|popcnt|movbe"
    r"|egpr|ndd|nf|cf|zu|ccmp|ppx|push2pop2|jmpabs"
    r"|dotprod|i8mm|bf16|fullfp16|fp16fml|rdm|lse|complxnum|mops|cssc"
)
_NAMES_IN_LINUX = {
    "sse3": "pni",
    "bmi": "bmi1",
    "lzcnt": "abm",
    "dotprod": "asimddp",
    "fullfp16": "asimdhp",
    "fp16fml": "asimdfhm",
    "rdm": "asimdrdm",
    "lse": "atomics",
    "complxnum": "fcma",
}


def mismatch(binary: bytes) -> str | None:
    """Why this processor cannot run `binary`, or None if it can."""
    devices = _DEVICE.findall(binary)
    if (kinds := _DEVICE_KIND.findall(b"".join(devices))) and b"local" not in kinds:
        return f"it was compiled for the device {kinds[0].decode()}"
    targets = [
        target
        for device in devices
        for target in _TARGET.finditer(device.decode().replace('triple = "arm64', 'triple = "aarch64'))
    ]
    ours = [target[0] for target in targets if target[1] == platform.machine()]
    if targets and not ours:
        return f"it was compiled for {targets[0][1]}, and this processor is {platform.machine()}"
    listed = {_letters(word) for line in processor_lines() for word in line.split()}
    needed = {feature for target in ours for feature in features_in(target) if _USED.fullmatch(feature)}
    unlisted = {
        feature for feature in needed if _letters(_NAMES_IN_LINUX.get(feature, feature)) not in listed
    }
    if missing := unlisted and unlisted - _detected_by_llvm():
        return f"it was compiled for a processor with {', '.join(sorted(missing))}"
    return None


def _letters(name: str) -> str:
    """LLVM's sse4.1 and amx-tile are Linux's sse4_1 and amx_tile."""
    return re.sub(r"[-._]", "", name)


@cache
def _detected_by_llvm() -> frozenset[str]:
    """Linux does not list all the newest features. A machine with only IREE's runtime cannot ask LLVM."""
    with suppress(ImportError):
        from ..cpu.compiler import describe_target

        return features_in(describe_target(()))
    return frozenset()
