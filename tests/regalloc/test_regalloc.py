"""`pavo regalloc` on real kernels: against LLVM, against a symbolic execution, and with a model."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from symbolic import Judge
from trials import (
    PAVO,
    execution_faults_search,
    read_allocation,
    regalloc,
    try_mutants,
    verdicts,
    write_hip,
)

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "python" / "optimizer"))
from fake_model import FakeModel, Status, Stopped  # noqa: E402

LLC = shutil.which("llc-19")
needs_llvm = pytest.mark.skipif(
    not (LLC and shutil.which("clang-19") and shutil.which("ld.lld-19")), reason="needs LLVM 19"
)
SAMPLES = [
    ("product", {"SIDE": 32, "ROWS": 2, "COLUMNS": 2, "THREADS": 256}),
    ("attend", {"DEPTH": 4, "KEYS": 4, "THREADS": 512}),
    ("diverge", {"COUNT": 5, "WIDTH": 3}),
    ("reduce", {"ITEM": "float", "COUNT": 56}),  # Its scalars spill into lanes.
    ("lanes", {"COUNT": 8}),
]
SMALL = """---
name: small
body: |
  bb.0:
    %4:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %7:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    DS_WRITE_B32_gfx9 %4, %7, 0, 0, implicit $exec
    S_ENDPGM 0
...
"""
# %0 stays in the lanes that have left the loop, though for the wave it is dead at the loop's head.
LEAVING = """---
name: leaving
registers:
  - { id: 0, class: vgpr_32 }
  - { id: 1, class: vgpr_32 }
body: |
  bb.0:
    $sgpr0_sgpr1 = S_MOV_B64 0
  bb.1:
    %1 = HEAD
    %0 = V_MOV_B32_e32 2, implicit $exec
    $vcc = V_CMP_EQ_U32_e64 0, %0, implicit $exec
    $sgpr0_sgpr1 = S_OR_B64 $vcc, $sgpr0_sgpr1, implicit-def $scc
    $exec = S_ANDN2_B64_term $exec, $sgpr0_sgpr1, implicit-def $scc
    S_CBRANCH_EXECNZ %bb.1, implicit $exec
  bb.2:
    $exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc
    KILL %0
    S_ENDPGM 0
...
"""


@pytest.fixture(params=SAMPLES, ids=[name for name, _ in SAMPLES])
def sample(request, tmp_path):
    kernel, knobs = request.param
    return write_hip(tmp_path, kernel, **knobs)


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.mir").write_text(SMALL)
    return tmp_path / "small.mir"


def llc(mir, start):
    flags = ["-x=mir", "-O3", "-mcpu=gfx942", "-verify-machineinstrs", start]
    assembly = subprocess.run([LLC, *flags], input=mir, text=True, capture_output=True, check=True)
    return [line for line in assembly.stdout.splitlines() if not line.lstrip().startswith(";")]


@needs_llvm
def test_llvms_allocation_is_accepted_and_its_wrong_mutants_are_not(sample):
    tried = try_mutants(sample, sample.stem, 60)
    wrong = [verdict for is_wrong, verdict in tried if is_wrong]
    assert 20 < len(wrong) < len(tried)
    assert not any(verdict["verified"] for verdict in wrong)
    assert any(verdict["verified"] for _, verdict in tried)


@needs_llvm
def test_the_search_is_right_and_no_worse_than_llvm(sample):
    (report,) = verdicts(sample)
    assert report["ours"]["occupancy"] >= report["llvm"]["occupancy"]
    assert report["ours"]["vector"] == report["registers"]["vector"]
    assert not execution_faults_search(sample, sample.stem)


@needs_llvm
def test_applying_llvms_allocation_gives_llvms_code(sample):
    before = regalloc(sample, "--emit=input").stdout
    applied = regalloc(sample, "--proposer=llvm", "--emit=mir").stdout
    assert llc(applied, "-start-after=virtregrewriter,1") == llc(before, "-start-before=greedy,1")


@needs_llvm
def test_the_better_allocation_is_assembled_and_other_kernels_stay(tmp_path):
    path = write_hip(tmp_path, "attend", DEPTH=2, KEYS=8, THREADS=512)
    path.write_text(path.read_text() + "KERNEL(64) other(int* x) { x[thread()] = 1; }\n")
    assert "--kernel among attend, other" in regalloc(path, status=2).stderr
    (better,), (equal,) = verdicts(path, "--kernel=attend"), verdicts(path, "--kernel=other")
    assert (better["kept"], equal["kept"]) == ("ours", "llvm")
    assembly = regalloc(path, "--kernel=attend", "--emit=asm").stdout
    counts = [int(count) for count in re.findall(r"; NumVgprs: (\d+)", assembly)]
    assert counts == [better["ours"]["vector"], equal["llvm"]["vector"]]


@needs_llvm
def test_llvms_is_kept_when_the_search_finds_none(tmp_path):
    path = write_hip(tmp_path, "diverge", COUNT=70, WIDTH=4)
    assert "none without spills" in regalloc(path, status=1).stdout
    result = regalloc(path, "--emit=asm")
    assert "LLVM's is kept" in result.stderr and "s_endpgm" in result.stdout


@pytest.mark.parametrize(
    ("head", "is_wrong"),
    [("V_MOV_B32_e32 1, implicit $exec", False), ("V_MFMA_F32_e64 0, implicit $exec", True)],
)
def test_the_execution_and_the_verifier_agree_on_idle_lanes(tmp_path, head, is_wrong):
    mir = LEAVING.replace("HEAD", head)
    assert Judge(mir).shows_wrong({"%0": ("v", 0), "%1": ("v", 0)}) == is_wrong
    (tmp_path / "k.mir").write_text(mir)
    (tmp_path / "shared").write_text("%0=v0 %1=v0")
    regalloc(tmp_path / "k.mir", "--verify", tmp_path / "shared", status=int(is_wrong))


def test_a_failure_names_both_values_the_register_and_the_instruction(small, tmp_path):
    (tmp_path / "wrong").write_text("%4=v3 %7=v3")
    said = regalloc(small, "--verify", tmp_path / "wrong", status=1).stdout
    assert "writing `%7` overwrites `%4` in v3" in said and "small.mir:6" in said
    (violation,) = verdicts(small, "--verify", tmp_path / "wrong")[0]["violations"]
    assert (violation["values"], violation["register"]) == (["%7", "%4"], "v3")
    assert violation["instruction"].startswith("%7:vgpr_32 = V_MOV_B32_e32 2")
    refused = regalloc(small, "--verify", tmp_path / "wrong", "--emit=asm", status=1)
    assert refused.stdout == ""


def test_ptx_is_verified_and_reported_only(tmp_path):
    ptx = tmp_path / "gemm.ptx"
    kernel = ROOT / "examples" / "kernels" / "gemm_hopper.py"
    subprocess.run(
        [PAVO, "compile", kernel, "--emit=ptx", "--target=sm_90a", "-o", ptx], check=True
    )
    regalloc(ptx, "--emit=allocation", "-o", tmp_path / "found")
    (report,) = verdicts(ptx, "--verify", tmp_path / "found")
    assert report["verified"] and 128 < report["registers"]["vector"] <= 240
    assert report["registers"]["waves"] == 3  # Its three warpgroups share out 168 registers each.
    assert "ptxas makes its own" in regalloc(ptx, "--emit=asm", status=2).stderr


def test_pairs_are_added_to_the_file_and_can_be_verified(small, tmp_path):
    pairs = tmp_path / "pairs.jsonl"
    for _ in range(2):
        regalloc(small, "--emit=allocation", "--export", pairs)
    first, second = map(json.loads, pairs.read_text().splitlines())
    _, task, answer = (message["content"] for message in first["messages"])
    assert first == second and task == regalloc(small, "--emit=normal").stdout
    (tmp_path / "answer").write_text(answer)
    regalloc(small, "--verify", tmp_path / "answer")


def test_bad_input_says_what_to_do_and_loses_nothing(small, tmp_path):
    assert "would be overwritten" in regalloc(small, "-o", small, status=2).stderr
    assert ".mir" in regalloc(tmp_path / "kernel.py", status=2).stderr
    (tmp_path / "out").write_text("precious")
    small.write_text(SMALL[:-40])
    said = regalloc(small, "-o", tmp_path / "out", status=2).stderr
    assert "cut short" in said and "-stop-before=greedy,1" in said
    assert (tmp_path / "out").read_text() == "precious"


@needs_llvm
def test_what_only_llc_refuses_also_says_what_to_do(small):
    small.write_text(SMALL.replace("DS_WRITE", "DS_WRONG"))
    said = regalloc(small, status=2).stderr
    assert "DS_WRONG" in said and "-stop-before=greedy,1" in said


@needs_llvm
def test_input_with_no_kernel_for_llc_says_what_to_do(small, tmp_path):
    assert "--emit allocation" in regalloc(small, status=2).stderr
    for source, cause in [("", "has no kernel"), ("__global__ void k() {}", "no headers")]:
        (tmp_path / "k.hip").write_text(source)
        assert cause in regalloc(tmp_path / "k.hip", status=2).stderr


def test_without_clang_19_the_message_says_what_to_install(small, tmp_path):
    old = tmp_path / "clang"
    old.write_text("#!/bin/sh\necho 14.0.6\n")
    old.chmod(0o755)
    for environment, cause in [
        ({"PATH": ""}, "none on $PATH"),
        ({"PATH": str(tmp_path)}, "is version `14.0.6`"),
        ({"PAVO_CLANG": str(tmp_path / "absent")}, "not a program"),
    ]:
        said = regalloc(small, status=2, env=environment).stderr
        assert cause in said and "apt-get install clang-19 lld-19 llvm-19" in said
    assert "%4=v0" in regalloc(small, "--emit=allocation", env={"PATH": ""}).stdout


@pytest.fixture
def model(monkeypatch):
    pytest.importorskip("openai")
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    with FakeModel("openai") as server:
        yield server
        server.shutdown()


def test_a_model_is_told_what_is_wrong_until_it_is_right(small, model):
    model.edits = ["I cannot.", "a=v5 b=v5", "Try x=y.\n```\na=v5\nb=v2\n```"]
    found = regalloc(small, *model.flags, "--emit=allocation").stdout
    assert read_allocation(found) == {"%4": ("v", 5), "%7": ("v", 2)}
    assert model.requests[0]["last"] == regalloc(small, "--emit=normal").stdout
    assert "writing `b` overwrites `a` in v5, at `set b`" in model.requests[2]["last"]


@pytest.mark.parametrize(
    ("answer", "requests", "cause"),
    [
        ("a=v0 b=v0", 2, "every proposal was wrong"),
        (Stopped("length", "a=v0"), 1, "--reply-tokens"),
        (Status(401), 1, "could not be used"),
    ],
)
def test_nothing_unverified_comes_from_a_model(small, model, answer, requests, cause):
    model.edits = [answer]
    result = regalloc(small, *model.flags, "--attempts=2", "--emit=allocation", status=1)
    assert result.stdout == "" and cause in result.stderr
    assert len(model.requests) == requests
