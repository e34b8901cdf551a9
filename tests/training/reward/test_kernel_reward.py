"""The reward for kernels, on the simulator, where speed is an estimate."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pavo.train._analysis")
from pavo import ArgumentError, train  # noqa: E402

PAVO = shutil.which("pavo", path=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
SHAPE = {"M": 2048, "N": 2048, "K": 2048}
ORIGINAL = """import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel(warps=4)
def matmul(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, N, K], c: pv.Out[pv.bf16, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    for i, j in pv.grid(pv.cdiv(M, 32), pv.cdiv(N, 32)):
        acc = pv.zeros((32, 32), pv.f32)
        for k in range(0, K, 16):
            x = pv.load(a.tile((i * 32, k), (32, 16)))
            y = pv.load(b.tile((j * 32, k), (32, 16)))
            acc = pv.mma(x, y.T, acc)
        pv.store(c.tile((i * 32, j * 32), (32, 32)), acc.to(pv.bf16))
"""
FASTER = ORIGINAL.replace("32", "64").replace("f64", "f32")
ENSURES = "    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])\n"


@pytest.fixture(autouse=True)
def simulator(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PAVO_CACHE_DIR", str(tmp_path))


def test_the_plan_earns_the_share_of_the_gap_that_it_closes():
    score = train.kernel_reward(f"Larger tiles:\n```python\n{FASTER}```", ORIGINAL, SHAPE)
    assert (score.outcome, score.code, score.measured) == ("passed", 1, False)
    gap = score.original_microseconds - score.roofline_microseconds
    assert 0.1 < score.plan < 1
    assert score.plan == pytest.approx((score.original_microseconds - score.microseconds) / gap)
    assert score.reward == (score.plan + score.code) / 2


@pytest.mark.parametrize(
    "old, new, outcome, code",
    [
        (FASTER, "It is fast enough.", "no-code", -1),
        (ENSURES, "", "contract", -1),
        ("for k in range(K)]", "for k in range(1)]", "contract", -1),
        ("    for i, j", "    pv.requires(K == 2048)\n    for i, j", "contract", -1),
        ("b: pv.In[pv.bf16", "b: pv.In[pv.f16", "invalid", 0),
        ("import pavo as pv\n", "import pavo as pv\nimport os\nos._exit(0)\n", "forbidden", -1),
        ("(j * 64, k)", "(j * 64, 0)", "refuted", 0),
        ("range(0, K, 16)", "range(0, K, 32)", "refuted", 0),
        ("acc.to(", "(acc * 2.0).to(", "wrong", 0.5),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_not_right_earns_nothing_for_speed(old, new, outcome, code):
    assert old in FASTER
    score = train.kernel_reward(FASTER.replace(old, new), ORIGINAL, SHAPE)
    assert (score.outcome, score.code, score.plan) == (outcome, code, min(code, 0))


def test_the_command_says_that_it_estimates(tmp_path):
    Path(tmp_path, "a.py").write_text(ORIGINAL)
    words = [PAVO, "reward", "a.py", "--contract", "a.py", "--shape", "M=256,N=256,K=256"]
    report = subprocess.check_output(words, cwd=tmp_path, text=True)
    assert report.startswith("reward 0.500\n") and "plan 0.000" in report
    assert "estimated for an H100, not measured" in report


def test_a_wrong_original_is_the_tasks_fault():
    with pytest.raises(ArgumentError, match="tag-mismatch"):
        train.kernel_reward(FASTER, ORIGINAL.replace("(j * 32, k)", "(j * 32, 0)"), SHAPE)


def test_an_adapter_scores_the_plan_or_the_code():
    wrong = FASTER.replace("acc.to(", "(acc * 2.0).to(")
    task = {"contract": [ORIGINAL] * 2, "shape": [SHAPE] * 2, "part": ["plan", "code"]}
    assert train.trl_reward(completions=[wrong, wrong], **task) == [0, 0.5]
