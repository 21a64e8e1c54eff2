#!/usr/bin/env python3
"""Installs packages from conda-forge into a folder, with no need for conda itself."""

import argparse
import asyncio
import os
from pathlib import Path

import rattler


async def install(folder: Path, specifications: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specifications, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specifications", nargs="+", metavar="NAME=VERSION")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.folder, arguments.specifications))
    # rattler's threads may still be releasing Python objects, which crashes an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
