"""Records how many operands each op of the table has, for the check of other hosts."""

import textwrap
from collections import defaultdict

from torch_mlir_layout.hosts import TORCH_MLIR, signatures


def main() -> None:
    names = defaultdict(list)
    for name, count in sorted(signatures.operand_counts(TORCH_MLIR).items()):
        if count is None:
            raise SystemExit(f"{name} does not take the operands that its row names")
        names[count].append(name)
    lines = (
        f"{count} {line}\n" for count in sorted(names) for line in textwrap.wrap(" ".join(names[count]), 106)
    )
    signatures.COUNTS.write_text("".join(lines))


if __name__ == "__main__":
    main()
