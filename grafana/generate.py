#!/usr/bin/env python3
"""Writes dashboards/*.json from the modules in boards/."""

import argparse
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from boards import collectives, layouts, nodes, overview, ranks, windows

FOLDER = Path(__file__).parent / "dashboards"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is not current")
    args = parser.parse_args()
    encoder = JSONEncoder(sort_keys=True, indent=2)
    boards = [module.build() for module in (overview, ranks, layouts, collectives, windows, nodes)]
    wanted = {FOLDER / f"{board.uid}.json": encoder.encode(board) + "\n" for board in boards}
    found = {path: path.read_text() for path in FOLDER.glob("*.json")}
    if not args.check:
        for path, text in wanted.items():
            path.write_text(text)
    elif stale := sorted(path.name for path in wanted | found if wanted.get(path) != found.get(path)):
        sys.exit(f"not what grafana/generate.py writes: {', '.join(stale)}")


if __name__ == "__main__":
    main()
