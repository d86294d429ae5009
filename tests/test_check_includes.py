from tools.check_includes import violations

CMAKE_LISTS = """
freshet_library(core LINKS fmt::fmt)
freshet_library(sources/mysql LINKS freshet_core)
freshet_library(views LINKS freshet_core)
freshet_library(cli LINKS freshet_views
                          freshet_sources_mysql)
"""


def test_includes_may_only_point_down(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_LISTS)
    files = {
        "cli/run.cc": '#include <vector>\n#include "core/a.h"\n#include "sources/mysql/b.h"',
        "core/a.h": '#include "views/c.h"',
        "sources/mysql/b.h": '#include "core/a.h"\n#include <views/c.h>',
        "views/c.h": '#include "core/../cli/run.h"',
    }
    for name, text in files.items():
        (tmp_path / "src" / name).parent.mkdir(parents=True)
        (tmp_path / "src" / name).write_text(text)

    places = [fault.split(": ")[0] for fault in violations(tmp_path)]
    assert places == ["src/core/a.h:1", "src/sources/mysql/b.h:2", "src/views/c.h:1"]
