"""`pavo bench SUITE`. Its cases and its report are tested here; its timing needs a GPU."""

import dataclasses
import json
import os
import subprocess

import pytest
import torch
from checks import PAVO
from pavo._bench import cases, moe, plot, report, sparse, suites
from pavo._bench.accuracy import Accuracy, judge
from pavo._bench.measure import Card, Method, Result

CARD = Card("H100", flops_per_second=1e15, bytes_per_second=3e12, l2_bytes=50 << 20)
SMALL = [
    (cases.gemm(20, 24, 64), "cuBLAS"),
    (cases.fp8_gemm(16, 32, 128), "cuBLASLt"),
    (cases.attention(1, 24, 2, 1, 64, causal=True, backward=False), "FlashAttention-2"),
    (cases.attention(1, 24, 2, 1, 64, causal=True, backward=True), "FlashAttention-2"),
    (cases.decode(2, 32, 16, 4, 2, 128), "FlashAttention-2, packed"),
    (moe.moe(moe.Layer(3, 2, 64, 64), 9), "torch._grouped_mm"),
    (moe.fp8_moe(moe.Layer(3, 2, 128, 128), 9), "Pavo in bf16"),
    *((cases.memory_bound(x.name.split()[0], 3, 256), None) for x in suites.select("memory")),
]


def bench(*arguments, **environment):
    command = [PAVO, "bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def result(case, ratio, fault=None):
    peer = next(iter(case.peers))
    error = float("nan") if fault else 1e-3
    return Result(
        case, Accuracy(error, 1e-3, fault), 2e-3, peer, {peer: 2e-3 * ratio}, {peer: ratio}
    )


@pytest.mark.parametrize(("case", "peer"), SMALL, ids=[case.name for case, _ in SMALL])
def test_operator_and_peer_compute_the_exact_answer(case, peer, device):
    accuracy = judge(case, case.baseline or case.peers[peer], case.inputs(device))
    assert accuracy.fault is None
    assert accuracy.baseline_error < 0.01


def test_selected_attention_case_has_the_exact_answer_and_the_forced_blocks(device):
    case = sparse.selected(200, 2, kv_heads=1)
    inputs = case.inputs(device)
    assert judge(case, case.ours, inputs).error < 0.01
    chosen = sparse.random_choices(1, 2000, device)[0, -1].tolist()
    assert len(set(chosen)) == 16 and (chosen[0], *chosen[-2:]) == (0, 30, 31)


@pytest.mark.parametrize(
    ("rows", "factor", "fault"),
    [(slice(None), 1.01, "the error is"), (0, float("nan"), "not finite"), (0, 5, "differs")],
)
def test_wrong_output_is_caught_even_outside_the_sample(rows, factor, fault):
    def spoiled(a, b):
        c = a @ b.T
        c[rows] *= factor
        return lambda: c

    case = dataclasses.replace(cases.gemm(1100, 8, 8), ours=spoiled)
    assert fault in judge(case, case.peers["cuBLAS"], case.inputs("cpu")).fault


def test_report_has_means_and_shares_but_none_for_a_wrong_output(tmp_path):
    results = [
        result(cases.gemm(10000, 10000, 5000), 0.5),
        result(cases.gemm(16, 4096, 4096), 8),
        result(cases.memory_bound("softmax", 50000, 15000), 1, fault="the output is not finite"),
    ]
    document = json.loads(
        json.dumps(report.to_json(results, CARD, Method(0.1, 6, True)), allow_nan=False)
    )
    assert [group["geometric_mean"] for group in document["groups"]] == [pytest.approx(2), None]
    assert [document["cases"][i]["roofline_share"] for i in (0, 2)] == pytest.approx([0.5, 0.5])
    assert "500 TFLOP/s" in report.row(results[0], CARD)
    assert "1500 GB/s" in report.row(results[2], CARD) and "WRONG" in report.row(results[2], CARD)
    assert "2.000   0.500" in report.summary(results)
    plot.draw(results, CARD, tmp_path / "plot.svg")
    assert "8.00x" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gemm"], "needs a Hopper GPU"),
        (["--json", "decode", "--only", "gemm"], "the cases are: decode 64x8192"),
        (["memory", "--burst", "0"], "must be positive"),
        (["all", "--plot", "kernel.py"], "--plot must name a .png"),
    ],
)
def test_command_refuses(arguments, message):
    done = bench(*arguments, CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_command_says_that_it_needs_pytorch(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    done = bench("gemm", PYTHONPATH=f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    assert done.returncode == 2 and "needs PyTorch" in done.stderr


def test_command_times_cases(gpu, tmp_path):
    only = ["--only", "bf16 1024", "--only", "softmax"]
    done = bench("all", *only, "--burst=5", "--rounds=1", "--json", "--plot", tmp_path / "a.png")
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert document["card"]["name"] == torch.cuda.get_device_name()
    assert [case["group"] for case in document["cases"]] == ["bf16 GEMM", "memory-bound"]
    assert all(0 < case["roofline_share"] < 1 for case in document["cases"])
    assert (tmp_path / "a.png").stat().st_size > 0
