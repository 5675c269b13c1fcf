"""What Linux says of this machine's processor, and what IREE says of one that it compiles for."""

import re
from pathlib import Path


def processor_lines() -> list[str]:
    """What tells this machine's processor from another."""
    text = Path("/proc/cpuinfo").read_text()
    return sorted(set(re.findall(r"^(?:model name|flags|Features|CPU part).*", text, re.M)))


def features_in(target: str) -> frozenset[str]:
    """Those that the text of one of IREE's targets turns on. The last mention of each counts."""
    words = ",".join(re.findall(r'cpu_features = "([^"]*)"', target)).split(",")
    return frozenset(name for name, sign in {word[1:]: word[:1] for word in words}.items() if sign == "+")
