"""Each folder of src/ includes only the folders that CMake lists for it, and those below them."""

import re

from support import ROOT

# They are programs, or libraries that `pavo_stage` does not make.
OTHERS = {
    "bindings": ["optimizer", "graph"],
    "cli": ["optimizer", "regalloc", "launcher", "training/cluster", "training/reward"],
    "training/reward": ["optimizer"],
    "training/sandbox": [],
}


def stages():
    scripts = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*.cmake")]
    calls = re.findall(r"^ *pavo_stage\((.*?)\)", "".join(p.read_text() for p in scripts), re.M)
    return {name: needs for name, *needs in map(str.split, calls)} | OTHERS


def below(folder, listed):
    return {folder}.union(*(below(each, listed) for each in listed[folder] if each in listed))


def folder_of(path):
    return "/".join(path.split("/")[: 2 if path.startswith("training/") else 1])


def faults(sources, listed):
    for path, text in sources.items():
        allowed = below(folder_of(path), listed)
        for header in re.findall(r'^#include "(.*)"', text, re.M):
            if folder_of(header) not in allowed:
                yield f"{path} includes {header}"
        if re.search(r"^#include <z3", text, re.M) and folder_of(path) != "smt":
            yield f"{path} includes Z3"


def test_includes_point_down():
    files = [path for suffix in ("h", "cpp") for path in ROOT.glob(f"src/**/*.{suffix}")]
    sources = {str(path.relative_to(ROOT / "src")): path.read_text() for path in files}
    assert len(sources) > 400
    assert list(faults(sources, stages())) == []


def test_one_that_points_up_is_seen():
    sources = {"ir/a.h": '#include "base/text.h"\n#include "lower/lower.h"\n#include <z3.h>\n'}
    assert list(faults(sources, stages())) == [
        "ir/a.h includes lower/lower.h",
        "ir/a.h includes Z3",
    ]
