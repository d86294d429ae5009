"""A throwaway Freshet without the visibility gate, to show that the checks notice.

The real program has no such switch. This compiles the pipeline with one file altered, by the
build's own commands, and links it ahead of the library that holds the original.
"""

import shlex
import subprocess
from pathlib import Path

from harness.freshet import BINARY
from harness.process import REPOSITORY

_SOURCE = REPOSITORY / "src" / "pipeline" / "session.cc"
_GATE = "  AwaitVisible();\n"


def build_gateless(folder: Path) -> Path:
    original = _SOURCE.read_text()
    assert _GATE in original, f"{_SOURCE} no longer has the line {_GATE!r}"
    source, compiled, program = folder / "session.cc", folder / "session.o", folder / "freshet"
    others = sorted({*_SOURCE.parent.glob("*.cc")} - {_SOURCE, *_SOURCE.parent.glob("*_test.cc")})
    includes = "".join(f'#include "{other}"\n' for other in others)
    source.write_text(includes + original.replace(_GATE, ""))

    listing = ["ninja", "-t", "commands", BINARY.name]
    commands = subprocess.check_output(listing, cwd=BINARY.parent, text=True).splitlines()
    compile_ = shlex.split(next(line for line in commands if "/freshet_pipeline.dir/" in line))
    link = shlex.split(commands[-1].removeprefix(": && ").removesuffix(" && :"))
    output = link.index("-o")
    for command in (
        [*compile_[: compile_.index("-MD")], "-O0", "-o", str(compiled), "-c", str(source)],
        [*link[:output], str(compiled), "-o", str(program), *link[output + 2 :]],
    ):
        subprocess.run(command, cwd=BINARY.parent, check=True)
    return program
