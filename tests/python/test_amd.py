"""The gfx942 target: proved, simulated, assembled, and run on the CPU as the HIP that it emits.

None of this has run on an AMD GPU. Other files run their tests on `hip` too.
"""

import math
import os
import random
import re

import ml_dtypes
import numpy as np
import pytest
from mock_hip import need_clang
from support import KERNELS, ROOT, SPILLING, Guarded, assert_close, load, pavo, write_kernel
from test_samples import BF16, check_attention

DEVICES = "cpu", "hip"
EXAMPLES = ROOT / "examples" / "amd"
WAVES = ROOT / "tests" / "python" / "kernels" / "waves.py"
PORTABLE = [
    path
    for folder in ("examples/kernels", "examples/plain", "examples/programs", "tests/cases/kernels")
    for path in sorted((ROOT / folder).glob("*.py"))
    if "pv.tma_" not in path.read_text()
]


@pytest.fixture
def device(device, monkeypatch):
    monkeypatch.setenv("PAVO_TARGET", "gfx942")
    monkeypatch.syspath_prepend(EXAMPLES)
    return device


def assembly(path, *flags):
    need_clang()
    done = pavo("compile", path, "--target=gfx942", "--emit=asm", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    assert not re.search(r"\bv_\w+ m0", done.stdout), "only a scalar instruction may write m0"
    return done.stdout


def refusal(*arguments, **environment):
    done = pavo(*arguments, **environment)
    assert done.returncode != 0 and "internal" not in done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("path", PORTABLE, ids=lambda path: path.stem)
def test_portable_kernels_are_proved_and_assemble(path):
    assert "s_endpgm" in assembly(path)


@pytest.mark.parametrize("variant", ["aligned", "general"])
@pytest.mark.parametrize("name", ["gemm", "attention", "moe"])
def test_mfma_kernels_are_proved_and_use_no_scratch(name, variant):
    code = assembly(EXAMPLES / f"{name}.py", "--variant", variant)
    assert set(re.findall(r"ScratchSize: (\d+)", code)) == {"0"}
    assert re.search(r"v_mfma_f32_16x16x16_bf16 a\[", code), "sums are in accumulator registers"
    assert ("offen lds" in code) == (variant == "aligned")


def test_the_gemms_loop_leaves_two_stages_in_flight():
    code = assembly(EXAMPLES / "gemm.py", "-DF=f8e4m3fnuz")
    loop = re.search(r"Inner Loop Header.*?s_cbranch", code, re.S)[0]
    assert re.findall(r"vmcnt\((\d+)\)", loop) == [str(2 * loop.count("offen lds"))]
    for instruction in ("16x16x32_fp8_fp8", "ds_read_b128", "s_setprio 1", "sched_group_barrier"):
        assert instruction in loop


def test_a_direct_loads_target_may_come_from_data():
    assert "offen lds" in assembly(WAVES, "--kernel=staged_by_data")


def test_tiles_larger_than_lds_move_in_rounds(device):
    x = device.random.integers(-9, 9, (128, 136)).astype(np.float32)
    turned, sums = load(WAVES).large(x)
    np.testing.assert_array_equal(turned, x.T)
    np.testing.assert_array_equal(sums, x.cumsum(0))


def test_threads_that_can_be_counted_are_not_padded(device):
    y = np.zeros(2, np.int32)
    load(WAVES).count_threads(y)
    assert y.tolist() == [96, 96]


def test_copies_under_a_condition_are_not_counted():
    assert set(re.findall(r"vmcnt\((\d+)\)", assembly(KERNELS / "gemm_staged.py"))) == {"0"}


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("bfloat16", (1, 1, 1)),
        ("bfloat16", (130, 136, 168)),
        ("float16", (67, 131, 141)),
        ("float8_e4m3fnuz", (70, 136, 336)),
        ("float8_e5m2fnuz", (9, 8, 80)),
    ],
    ids=str,
)
def test_gemm(device, dtype, shape):
    m, n, k = shape
    a, b = (device.random.standard_normal((rows, k + -k % 16)) for rows in (m, n))
    a, b = (device.put(x, dtype)[:, :k] for x in (a, b))
    c = Guarded(device, (m, n), "bfloat16")
    load(EXAMPLES / "gemm.py").gemm_mfma(a, b, c.view)
    assert_close(c.result(), device.get(a) @ device.get(b).T, BF16)


@pytest.mark.parametrize("sizes", [(1, 1, 1, 1, 1), (2, 130, 150, 1, 2)], ids=str)
def test_attention(device, sizes):
    check_attention(device, sizes, load(EXAMPLES / "attention.py").attention_mfma)


@pytest.mark.parametrize("sizes", [(1, 1, 1, 8, 8), (70, 2, 3, 168, 72)], ids=str)
def test_moe(device, sizes):
    tokens, routes, experts, hidden, inter = sizes
    x = device.normal((tokens, hidden), "bfloat16")
    w1 = device.normal((experts, 2 * inter, hidden), "bfloat16")
    w2 = device.normal((experts, hidden, inter), "bfloat16")
    weights = device.random.random((tokens, routes), np.float32)
    ids = device.random.integers(-1 if tokens > 1 else 0, experts, (tokens, routes), np.int32)
    y = Guarded(device, (tokens, hidden), "bfloat16")
    load(EXAMPLES / "moe.py").moe_mfma(x, w1, w2, weights, ids, y.view)

    gate, up = np.split(np.einsum("tk,tsnk->tsn", device.get(x), device.get(w1)[ids]), 2, axis=2)
    parts = np.einsum("tsi,tsni->tsn", gate / (1 + np.exp(-gate)) * up, device.get(w2)[ids])
    assert_close(y.result(), np.einsum("ts,tsn->tn", weights * (ids >= 0), parts), 4 * BF16)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("gemm", "copy_wait(stages - 2)", "copy_wait(stages - 1)"),
        ("gemm", "        pv.sync()\n", ""),
        ("gemm", "consume(step % stages", "consume(ahead % stages"),
        ("attention", "copy_wait(1)", "copy_wait(2)"),
        ("attention", "take(values, v, step)", "take(values, k, step)"),
        ("moe", "both[INTER:]", "both[:INTER]"),
        ("moe", "mask=is_used & (k < depth)", "mask=is_used"),
    ],
)
def test_wrong_mfma_kernels_are_refuted(name, old, new, tmp_path):
    (tmp_path / "gemm.py").write_text((EXAMPLES / "gemm.py").read_text())
    source = (EXAMPLES / f"{name}.py").read_text()
    assert source.count(old) == 1
    (tmp_path / f"{name}.py").write_text(source.replace(old, new))
    generics = [] if name == "attention" else ["-DF=bf16"]
    assert pavo("check", tmp_path / f"{name}.py", "--target=gfx942", *generics).returncode == 1


@pytest.mark.parametrize(
    ("place", "status"),
    [
        ("16 * (k // 4) + n, k % 4", 0),
        ("16 * (k % 4) + n, k // 4", 1),
        ("4 * n + k // 4, k % 4", 1),
        ("16 * (n // 4) + k, n % 4", 1),
        ("16 * (k // 4 % 2) + n, k % 4", 1),
        ("16 * (k // 4) + (n ^ 1), k % 4", 1),
        ("16 * (k // 4) + n, k % 4 ^ 2", 1),
        ("4 * (n % 8) + k % 8 // 2 + 32 * (n // 8), k % 2 + 2 * (k // 8)", 1),  # NVIDIA's.
    ],
)
def test_wrong_lane_maps_are_refuted(place, status, tmp_path):
    path = tmp_path / "waves.py"
    path.write_text(WAVES.read_text().replace("16 * (k // 4) + n, k % 4", place))
    assert pavo("check", path, "--kernel=preshuffled", "--target=gfx942").returncode == status


@pytest.mark.parametrize(
    "dtype",
    ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"],
)
def test_rounding(device, dtype):
    """Neighbouring values of the type, the ties between them, and just either side of those."""
    kind = getattr(ml_dtypes, dtype, np.float16)
    size = np.dtype(kind).itemsize
    bits = np.arange(2 ** (8 * size), dtype=f"u{size}")
    values = np.unique(bits[bits.astype(int) % 1024 < 256].view(kind).astype(np.float32))
    values = values[np.isfinite(values)]
    ties = values[1:] / 2 + values[:-1] / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([values, ties, *near, np.float32([np.nan, np.inf, -np.inf, -0.0])])
    narrow, back = np.zeros(len(x), kind), np.zeros_like(x)
    load(WAVES).round_trip(x, narrow, back)
    expected = (x.clip(values[0], values[-1]) if size == 1 else x).astype(kind).astype(np.float32)
    np.testing.assert_array_equal(narrow.astype(np.float32), expected)
    np.testing.assert_array_equal(back, expected)


def test_functions_are_within_a_few_units_in_the_last_place(device):
    sizes = np.concatenate([np.linspace(0, 9, 2000), np.logspace(-40, 14, 2000), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    y = np.zeros((5, len(x)), np.float32)
    load(WAVES).functions(x, y)
    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        exact = np.sin(wide), np.cos(wide), np.tanh(wide), [*map(math.erf, wide)], 1 / np.sqrt(wide)
    np.testing.assert_allclose(y, exact, rtol=4 * 2**-23, atol=1e-44)


@pytest.mark.parametrize("seed", range(int(os.getenv("PAVO_TEST_SEEDS", "8"))))
def test_random_copies(device, seed, tmp_path):
    """A box goes to part of a buffer, directly or not, and comes back by ordinary loads."""
    pick = random.Random(seed).choice
    name, dtype = pick([("f16", "float16"), ("f32", "float32"), ("u8", "uint8")])
    unit = 128 // np.dtype(dtype).itemsize
    rows, columns = pick([1, 8, 16, 24, 32]), pick([unit // 4, unit // 2, unit, 2 * unit])
    top, left = pick([0, 3, 8]), pick([0, 0, unit // 8, unit])
    swizzle = pick([None, 32, 64, 128, 128])
    width = 3 * unit if swizzle else left + columns
    body = f"""
        M, N = pv.dims("M", "N")

        @pv.kernel(warps={pick([1, 2, 4, 6])})
        def through(x: pv.In[pv.{name}, M, N], y: pv.Out[pv.{name}, M, N]):
            buffer = pv.shared(pv.{name}, (2, 40, {width}), swizzle={swizzle})
            for i, j in pv.grid(pv.cdiv(M, {rows}), pv.cdiv(N, {columns})):
                box = (i * {rows}, j * {columns}), ({rows}, {columns})
                part = buffer[j % 2].tile(({top}, {left}), box[1])
                pv.copy_async(part, x.tile(box[0], box[1]))
                pv.copy_commit()
                pv.copy_wait()
                pv.sync()
                pv.store(y.tile(box[0], box[1]), pv.load(part))
    """
    x = device.random.integers(1, 250, (37, 272)).astype(dtype)
    np.testing.assert_array_equal(load(write_kernel(tmp_path / "k.py", body)).through(x), x)


@pytest.mark.parametrize(("loaders", "warps"), [(1, 3), (4, 2)])
def test_roles_and_pipes(device, loaders, warps):
    x = device.random.integers(-3, 4, (7, 5, 16, 64)).astype(np.float16)
    y = load(WAVES).relay(x, LOADERS=loaders, WARPS=warps)
    expected = [np.einsum("msik,mskj->mji", x[..., :16], x[..., at : at + 16]) for at in (0, 32)]
    np.testing.assert_array_equal(y, np.stack(expected, axis=1))


@pytest.mark.usefixtures("amd")
def test_the_command_launches_through_hip():
    run = ["run", KERNELS / "matmul.py", "--shape=M=40,N=24,K=56"]
    simulated = pavo(*run, "--device=cpu", "--target=gfx942").stdout.splitlines()
    assert simulated[0].endswith("on cpu (simulator, gfx942)")
    for flag, name in (("--device=hip:1", "hip:1"), ("--target=gfx942", "hip:0")):
        title, summary = pavo(*run, flag).stdout.splitlines()
        assert title.endswith(f"on {name} (Stand-in AMD GPU, gfx942)") and summary == simulated[1]
    assert "hip:1      Stand-in AMD GPU: a sample kernel was proved" in pavo("doctor").stdout

    assert "there is no device hip:2" in refusal(*run, "--device=hip:2")
    assert "code for sm_90a does not run on" in refusal(*run, "--device=hip", "--target=sm_90a")
    assert "capability 9.0) is not supported" in refusal(*run, "--device=hip", MOCK_HIP_CHIP="90")
    assert "hipErrorNoDevice" in refusal(*run, "--device=hip", MOCK_HIP_CHIP="0")


def test_each_stage_is_emitted(tmp_path):
    need_clang()
    command = ["compile", KERNELS / "matmul.py", "--target=gfx942"]
    assert "__builtin_amdgcn_mfma" in pavo(*command).stdout == pavo(*command, "--emit=hip").stdout
    assert pavo(*command, "--emit=hsaco", "-o", tmp_path / "a.hsaco").returncode == 0
    assert (tmp_path / "a.hsaco").read_bytes()[:4] == b"\x7fELF"
    assert "a hsaco is not text" in refusal(*command, "--emit=hsaco")
    assert "gfx942 has no stage `ptx`" in refusal(*command, "--emit=ptx")
    assert "sm_90a has no stage `asm`" in refusal(*command[:2], "--emit=asm")
    assert "clang-19" in refusal(*command, "--emit=asm", PATH=str(tmp_path))


def test_registers_can_be_searched():
    need_clang()
    command = ["compile", EXAMPLES / "attention.py", "--regalloc=search"]
    searched = pavo(*command, "--target=gfx942", "--emit=asm")
    assert "pavo_attention_mfma" in searched.stderr
    ours, llvms = (
        int(re.search(r"Occupancy: (\d+)", code)[1])
        for code in (searched.stdout, assembly(EXAMPLES / "attention.py"))
    )
    assert ours >= llvms
    assert "use --emit asm or hsaco" in refusal(*command, "--target=gfx942")
    assert "ptxas allocates" in refusal(*command, "--emit=ptx")


def test_spills_and_prints_are_warned_of(tmp_path):
    need_clang()
    body = SPILLING.replace("32768", "65536") + '            pv.print("done")\n'
    done = pavo("compile", write_kernel(tmp_path / "k.py", body), "--target=gfx942", "--emit=asm")
    assert "registers spill" in done.stderr and "prints only in the simulator" in done.stderr


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("pv.store(pv.shared(pv.f32, (129, 128))[0], 0.0)", "a block on gfx942 has 65536"),
        ("pv.mbarrier(1)[0].arrive()", "gfx942 has no mbarriers"),
        ("_ = pv.thread_id(), tile @ tile", "need whole waves of 64 threads"),
        ("pv.priority(4)", "can be at most 3"),
        ("pv.schedule_group('mfma', 1)", "the kinds are mma, arithmetic"),
        ("[pv.priority(1) if pv.thread_id() > 0 else None]", "a hint is for whole waves"),
    ],
)
def test_what_the_chip_lacks_is_named(statement, message, tmp_path):
    body = f"""
        @pv.kernel(warps=1)
        def kernel(x: pv.In[pv.f16, 16, 16]):
            for _ in pv.grid(1):
                tile = pv.load(x)
                {statement}
    """
    assert message in refusal("check", write_kernel(tmp_path / "k.py", body), "--target=gfx942")


def test_fnuz_is_refused_on_nvidia():
    flags = "--kernel=round_trip", "-DE=f8e4m3fnuz"
    assert "sm_90a cannot convert f8e4m3fnuz" in refusal("check", WAVES, *flags)
    assert "use --target gfx942" in refusal("check", EXAMPLES / "gemm.py")
