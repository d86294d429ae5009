"""Fails if a folder of src/ includes one that CMakeLists.txt does not link beneath it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def allowed_folders(cmake_lists: str) -> dict[str, set[str]]:
    """For each folder: itself and all that it links, directly or not.

    Only a folder declared earlier counts, so there can be no cycle.
    """
    allowed: dict[str, set[str]] = {}
    for folder, links in re.findall(r"^ *freshet_library\(([\w/]+)([^)]*)\)", cmake_lists, re.M):
        below = [f for f in allowed if "freshet_" + f.replace("/", "_") in links.split()]
        allowed[folder] = {folder}.union(*(allowed[f] for f in below))
    return allowed


def violations(repository: Path) -> Iterator[str]:
    allowed = allowed_folders((repository / "CMakeLists.txt").read_text())
    src = repository / "src"
    for file in sorted([*src.glob("*/**/*.h"), *src.glob("*/**/*.cc")]):
        folder = str(file.parent.relative_to(src))
        if folder not in allowed:
            yield f"src/{folder} needs a freshet_library() in CMakeLists.txt"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*(["<])(.+?)[">]', line)
            if not include or (include[1] == "<" and not (src / include[2]).exists()):
                continue
            if str(Path(include[2]).parent) not in allowed[folder]:
                yield (
                    f"{file.relative_to(repository)}:{number}: {include[2]} is not in a folder"
                    f" that {folder} may include: {', '.join(sorted(allowed[folder]))}"
                )


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or 0)
