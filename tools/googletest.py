"""Installs conda-forge's GoogleTest into a folder, with no need of root or of conda."""

import asyncio
import os
import sys

import rattler


async def install(folder: str) -> None:
    packages = await rattler.solve(
        ["conda-forge"], ["gtest>=1.15"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
    # Rattler's threads outlive the call, and can crash Python while it shuts down.
    os._exit(0)
