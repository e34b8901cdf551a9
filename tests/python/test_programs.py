"""`@pv.program`: what is proved across launches, `pv.group_by`, and what is refused."""

import json
import re

import numpy as np
import pavo as pv
import pytest
from support import ROOT, Device, load, pavo, write_kernel

DEVICES = "cpu", "cuda", "hip"
MEANS = ROOT / "examples" / "programs" / "group_means.py"

# Reverses `x`, through a copy that leaves out odd rows and an index that a launch computes.
CHAIN = """
    N = pv.dims("N")

    @pv.program
    def chain(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], by: pv.f32 = 2.0):
        pv.tag(x, lambda i: pv.Tag(i=i))
        copy, index = pv.scratch(pv.f32, N), pv.scratch(pv.i32, N)
        pv.writes(copy, lambda i: i % 2 == 0)
        pv.ensures(copy, lambda i: pv.Tag(i=i))
        pv.ensures(all(index[i] == (N - 1 - i) // 2 * 2 for i in range(N)))
        pv.ensures(y, lambda i: pv.Tag(i=(N - 1 - i) // 2 * 2))
        with pv.launch("spread", warps=1):
            for i in pv.grid(N):
                index[i] = (N - 1 - i) // 2 * 2
                if i % 2 == 0:
                    copy[i] = x[i]
        factor = by * 3
        with pv.launch("collect"):
            for i in pv.grid(N):
                y[i] = copy[index[i]] * factor
"""

SORT = """
    B, R, C, COUNT = pv.dims("B", "R", "C", "COUNT")

    @pv.program
    def sort(
        keys: pv.In[pv.i64, B, R, C],
        place: pv.Out[pv.i32, B, R, C],
        first: pv.Out[pv.i32, B, COUNT + 1],
        PAD: pv.Const = 1,
    ):
        groups = pv.group_by(keys, COUNT, pad=PAD)
        with pv.launch("places"):
            for b, i, j in pv.grid(B, pv.cdiv(R, 64), pv.cdiv(C, 16)):
                box = (64 * i, 16 * j), (64, 16)
                pv.store(place[b].tile(*box), pv.load(groups.place[b].tile(*box)))
        with pv.launch("starts"):
            for b, i in pv.grid(B, pv.cdiv(COUNT + 1, 512)):
                pv.store(first[b].tile(512 * i, 512), pv.load(groups.first[b].tile(512 * i, 512)))
"""


def edit(source, *edits):
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def check(path):
    (report,) = json.loads(pavo("check", "--json", path).stdout)["kernels"]
    return report


def test_example_is_proved_and_names_what_it_trusts():
    report = check(MEANS)
    assert (report["verdict"], report["trusted"]) == ("proved", ["pv.group_by"])
    assert "trusting pv.group_by" in pavo("check", MEANS).stdout


def test_manual_shows_the_example():
    assert MEANS.read_text().partition("@pv.program")[2] in (ROOT / "docs/programs.md").read_text()


def test_example_runs(device):
    x, labels = device.normal((70, 32), "float32"), device.random.integers(-1, 4, (70, 1))
    means = device.put(np.full((5, 32), np.nan), "float32")
    load(MEANS).group_means(x, device.put(labels, "int32"), means)
    expected = [device.get(x)[labels[:, 0] == g].mean(0) for g in range(4)]
    np.testing.assert_allclose(device.get(means), [*expected, np.zeros(32)], atol=1e-5)


def test_chain_is_proved_and_runs(device, tmp_path):
    path = write_kernel(tmp_path / "chain.py", CHAIN)
    assert (check(path)["verdict"], check(path)["trusted"]) == ("proved", [])
    y = load(path).chain(device.put(np.arange(5), "float32"))
    assert device.get(y).tolist() == [24, 12, 12, 0, 0]


def test_commands_take_a_program(tmp_path):
    path = write_kernel(tmp_path / "chain.py", CHAIN)
    assert "y: f32[7]" in pavo("run", path, "--shape", "N=7").stdout
    twins = write_kernel(tmp_path / "twins.py", edit(CHAIN, ('"collect"', '"spread"')))
    assert len(set(re.findall(r"pavo_chain\w+", pavo("compile", twins).stdout))) == 2
    for command in (["compile", "--emit", "cubin"], ["optimize", "--shape", "N=7"]):
        done = pavo(*command, path, "-o", tmp_path / "out")
        assert done.returncode == 2 and "is a program" in done.stderr


def test_a_failed_guard_of_a_later_launch_writes_nothing(tmp_path):
    source = edit(
        CHAIN,
        ("by: pv.f32", "z: pv.Out[pv.f32, N], wide: pv.In[pv.f32, 2, 8], by: pv.f32"),
        ("                index[i] =", "                z[i] = 1.0\n                index[i] ="),
        (
            "y[i] = copy",
            "pv.copy_async(pv.shared(pv.f32, (2, 8)), wide)\n                y[i] = copy",
        ),
    )
    y, z, wide = np.zeros(3, "f"), np.zeros(3, "f"), np.zeros((2, 9), "f")[:, :8]
    with pytest.raises(pv.ArgumentError, match="`wide`"):
        load(write_kernel(tmp_path / "chain.py", source)).chain(np.ones(3, "f"), y, z, wide)
    assert not z.any()


@pytest.mark.parametrize(
    ("edits", "kind", "message"),
    [
        ([("copy[index[i]]", "copy[i]")], "uninitialized", "copy[1]"),
        ([("copy[index[i]]", "copy[0]")], "tag-mismatch", "should carry"),
        ([("copy[i] = x[i]", "copy[i] = x[0]")], "tag-mismatch", "copy[2] should carry"),
        ([("pv.ensures(copy, lambda i: pv.Tag(i=i))", "")], "tag-mismatch", "`copy` has no fields"),
        ([("if i % 2 == 0", "if i % 4 == 0")], "coverage", "nothing writes copy[2]"),
        ([("if i % 2 == 0", "if i >= 0")], "coverage", "copy[1] is written, but is not to be"),
        ([("index[i] = (N - 1 - i) // 2 * 2", "index[i] = 0")], "tag-mismatch", "outputs break"),
        ([("copy[i] = x[i]", "copy[i] = x[i] + y[i]")], "uninitialized", "y[0]"),
        (
            [("pv.ensures(copy, lambda i: pv.Tag(i=i))", ""), ("= x[i]", "= -pv.inf")],
            "uninitialized",
            "a later launch takes it as finite",
        ),
        (
            [("pv.ensures(copy, lambda i: pv.Tag(i=i))", "pv.ensures(copy, lambda i: pv.garbage)")],
            "uninitialized",
            "copy[0]",
        ),
    ],
)
def test_wrong_chain_is_refuted(edits, kind, message, tmp_path):
    path = write_kernel(tmp_path / "chain.py", edit(CHAIN, *edits))
    report = check(path)
    assert report["verdict"] == "refuted"
    assert any(x["kind"] == kind and message in json.dumps(x) for x in report["findings"]), report
    assert all(x["replayed"] and not x.get("inputs") for x in report["findings"])
    with pytest.raises(pv.RefutedError):
        load(path).chain(np.ones(3, "f"))


def test_what_is_not_promised_is_not_assumed_and_not_refuted(tmp_path):
    source = edit(
        CHAIN, ("pv.ensures(all(index[i] == (N - 1 - i) // 2 * 2 for i in range(N)))", "")
    )
    assert check(write_kernel(tmp_path / "chain.py", source))["verdict"] == "undecided"


@pytest.mark.parametrize(
    "edits",
    [
        [("in tiles_of(item):", "in range(groups.tiles):")],
        [("in tiles_of(item):", "in tiles_of(0):")],
        [("[:, None] < groups.size[item]", "[:, None] < groups.size[item] - 1")],
        [("[:, None] < groups.size[item]", "[:, None] <= groups.size[item]")],
        [("pv.load(groups.row[item * PAD + ", "pv.load(groups.row[")],
    ],
    ids=str,
)
def test_wrong_example_is_refuted(edits, tmp_path):
    (tmp_path / "means.py").write_text(edit(MEANS.read_text(), *edits))
    assert check(tmp_path / "means.py")["verdict"] == "refuted"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "y[i] = copy",
            "index[i] = 0\n                y[i] = copy",
            "already written by the launch `chain.spread`",
        ),
        ("factor = by * 3", "factor = x[0]", "outside the program's launches"),
        ("factor = by * 3", "factor = pv.shared(pv.f32, 4)", "pv.shared is outside"),
        ("factor = by * 3", "factor = i", "assigned in the launch"),
        (
            "factor = by * 3",
            "factor = 1; unused = pv.scratch(pv.f32, N)",
            "no launch writes `unused`",
        ),
        (
            "factor = by * 3",
            "factor = 1; pv.tag(copy, lambda i: pv.Tag(i=0))",
            "only add fields that no input has",
        ),
        (
            "factor = by * 3",
            "factor = 1; pv.tag(copy, lambda i: 0.0)",
            "only add fields that no input has",
        ),
        ("factor = by * 3", "factor = 1; pv.requires(index[0] == 5)", "has yet to write"),
        ("i: i % 2 == 0)", "i: index[i] == 0)", "has yet to write"),
        (
            '("collect"):',
            '("collect"):\n            pv.requires(N == 1)',
            "cannot be inside a launch",
        ),
        (
            '("collect"):',
            '("collect"):\n          with pv.launch("inner"):',
            "cannot be inside another",
        ),
        ("pv.scratch(pv.f32, N)", "pv.scratch(pv.f32, by)", "cannot be a size"),
        ("@pv.program", "@pv.program(warps=4)", "a program has no options"),
        ("@pv.program", "@pv.kernel", "can be used only in a program"),
        ("factor = by * 3", "factor = pv.group_by(index, 4)", "with two or three axes"),
        ("pv.writes(copy,", "pv.writes(x,", "`writes` is about a whole pv.Out"),
        (
            "all(index[i] == (N - 1 - i) // 2 * 2 for i in range(N))",
            "N > 0",
            "must read an integer `Out`",
        ),
    ],
)
def test_misuse_is_named(old, new, message, tmp_path):
    done = pavo("check", write_kernel(tmp_path / "chain.py", edit(CHAIN, (old, new))))
    assert done.returncode == 2 and message in done.stdout + done.stderr, done.stdout


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("pv.tag(keys, lambda b, i, j: pv.garbage)", "may be unwritten or garbage"),
        ("pv.ensures(groups.first[0, 0] == 7)", "has a contract of its own"),
        ("pv.ensures(groups.size, lambda b, x: 0)", "has a contract of its own"),
        ("groups.rows", "did you mean `row`"),
    ],
)
def test_nothing_is_added_to_the_trusted_contract(new, message, tmp_path):
    source = edit(SORT, ("pad=PAD)", f"pad=PAD)\n        {new}"))
    done = pavo("check", write_kernel(tmp_path / "sort.py", source))
    assert done.returncode == 2 and message in done.stdout + done.stderr, done.stdout


def check_sort(device, tmp_path, shape, count, pad, spread):
    """On the simulator, the launches that follow also check the whole of the trusted contract."""
    keys = device.random.integers(-1, spread + 1, shape)
    keys[0, 0, 0] = 2**32
    first = device.put(np.zeros((shape[0], count + 1)), "int32")
    sort = load(write_kernel(tmp_path / "sort.py", SORT)).sort
    place = device.get(sort(device.put(keys, "int64"), None, first, PAD=pad))
    for own, places, starts in zip(keys, place, device.get(first), strict=True):
        own = np.where((own >= 0) & (own < count), own, count).ravel()
        sizes = np.bincount(own, minlength=count + 1)[:count]
        np.testing.assert_array_equal(starts, np.r_[0, np.cumsum(-(-sizes // pad))])
        order, expected = np.argsort(own, kind="stable")[: sizes.sum()], np.full(len(own), -1)
        gaps = starts[:-1] * pad - (np.cumsum(sizes) - sizes)
        expected[order] = np.arange(len(order)) + np.repeat(gaps, sizes)
        np.testing.assert_array_equal(places.ravel(), expected)


@pytest.mark.parametrize(
    ("shape", "count", "pad", "spread"),
    [
        ((1, 1, 1), 1, 1, 0),
        ((2, 43, 3), 5, 4, 5),
        ((1, 300, 1), 3, 128, 0),
        ((1, 9, 2), 1100, 3, 1100),
        ((1, 4111, 8), 7, 1000, 7),
    ],
)
def test_group_by_is_a_stable_sort(shape, count, pad, spread, device, tmp_path):
    check_sort(device, tmp_path, shape, count, pad, spread)


@pytest.mark.parametrize(
    ("count", "pad", "spread"), [(1025, 64, 1025), (9, 1, 0), (70000, 2, 70000)]
)
def test_group_by_sorts_millions(count, pad, spread, tmp_path):
    check_sort(Device("cuda"), tmp_path, (3, 65537, 17), count, pad, spread)


@pytest.mark.parametrize(("source", "verdict"), [("x[i, j]", "proved"), ("x[j, i]", "refuted")])
def test_an_assertion_may_be_the_first_to_name_a_field(source, verdict, tmp_path):
    body = f"""
        N = pv.dims("N")

        @pv.program
        def late(x: pv.In[pv.f32, N, N], y: pv.Out[pv.f32, N, N], z: pv.Out[pv.f32, N]):
            with pv.launch("copy"):
                for i, j in pv.grid(N, N):
                    pv.assert_tags(lambda t: t.c >= 0, x[i, j])
                    y[i, j] = {source}
            with pv.launch("other"):
                for i in pv.grid(N):
                    z[i] = 0.0
            pv.tag(x, lambda i, j: pv.Tag(r=i, c=j))
            pv.ensures(y, lambda i, j: pv.Tag(r=i, c=j))
    """
    assert check(write_kernel(tmp_path / "late.py", body))["verdict"] == verdict


def test_a_launch_with_nothing_to_write_keeps_its_guarantee(tmp_path):
    body = """
        N, E = pv.dims("N"), pv.dims("E", min=0)

        @pv.program
        def first(x: pv.In[pv.f32, E], y: pv.Out[pv.f32, N]):
            index = pv.scratch(pv.i32, E)
            pv.ensures(0 <= index[0] < E)
            with pv.launch("point"):
                for i in pv.grid(E):
                    index[i] = 0
            with pv.launch("read"):
                for i in pv.grid(N):
                    y[i] = x[0]
    """
    (finding,) = check(write_kernel(tmp_path / "first.py", body))["findings"]
    assert finding["shape"]["E"] == 0 and "outputs break" in finding["message"]


def test_floats_of_an_earlier_launch_are_not_made_up_for_a_counterexample(tmp_path):
    body = """
        N = pv.dims("N")

        @pv.program
        def indirect(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
            zeros, index = pv.scratch(pv.f32, N), pv.scratch(pv.i32, N)
            with pv.launch("clear"):
                for i in pv.grid(N):
                    zeros[i] = 0.0
            with pv.launch("point"):
                for i in pv.grid(N):
                    index[i] = (zeros[i] != 0.0).to(pv.i32) * 100
            with pv.launch("read"):
                for i in pv.grid(N):
                    y[i] = x[index[i]]
    """
    assert check(write_kernel(tmp_path / "indirect.py", body))["verdict"] == "undecided"
