"""`pavo optimize` with no model, on kernels in many styles."""

import json

import numpy as np
import pytest
from runs import DOUBLE, PLAIN, outcomes, rows
from support import (
    KERNELS,
    ROOT,
    SCALE,
    assert_close,
    edited,
    load,
    pavo,
    write_kernel,
    wrong_matmul,
)

CUBE = "--shape=M=4096,N=4096,K=4096"
EXAMPLES, CASES = ROOT / "examples" / "plain", ROOT / "tests" / "cases" / "kernels"
HOPPER = "tiling swizzle tensor_cores tma_roles"
GEMM = f"{HOPPER} overlap_products persistence"
ATTENTION = f"{HOPPER} mask_edges softmax_overlap"


def optimize(path, *flags, folder, device="cpu"):
    output = folder / "fast.py"
    done = pavo("optimize", path, *flags, f"--device={device}", "--json", "-o", output)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), output


def recipes_in(run):
    return {step.split(":")[0] for step in run["plan"].split()}


STYLES = [
    (KERNELS / "matmul.py", [CUBE], f"{GEMM} multicast staged_epilogue"),
    (KERNELS / "matmul.py", [CUBE, "--target=sm_80"], "tiling swizzle copy_ring"),
    (KERNELS / "matmul.py", ["--shape=M=4096,N=4095,K=4096"], GEMM),
    (KERNELS / "expert_matmul.py", ["--shape=T=4096,E=8,N=4096,K=4096,BLOCKS=64"], HOPPER),
    (EXAMPLES / "gathered_linear.py", [CUBE + ",T=8192"], HOPPER),
    (EXAMPLES / "attention.py", ["--shape=B=2,S=4096,H=4,G=2"], f"{ATTENTION} skip_masked_blocks"),
    (PLAIN / "triton_style.py", [CUBE], f"boxes {GEMM}"),
    (PLAIN / "gated.py", [CUBE, "-DF=f16,bias=None"], GEMM),
    (PLAIN / "weight_gradient.py", ["--shape=M=4096,N=4096,T=4096"], GEMM),
    (PLAIN / "converted.py", [CUBE], HOPPER),
    (
        PLAIN / "attention_lse.py",
        ["--shape=B=2,H=8,SQ=4096,SK=4096,D=128"],
        f"{ATTENTION} base_two",
    ),
    (PLAIN / "attention_prescaled.py", ["--shape=B=16,S=4096"], ATTENTION),
    (CASES / "batched_linear.py", ["--shape=B=8,M=2048,N=2048,K=2048"], f"flatten {GEMM}"),
]


@pytest.mark.parametrize(("path", "flags", "recipes"), STYLES, ids=lambda x: getattr(x, "stem", ""))
def test_plain_kernels_of_many_styles_reach_the_hardware(path, flags, recipes, tmp_path, archive):
    run, fast = optimize(path, *flags, folder=tmp_path)
    assert recipes_in(run) >= set(recipes.split())
    assert not run["measured"] and set(outcomes(archive)) == {"passed"}
    assert pavo("check", fast, *(flag for flag in flags if "target" in flag)).returncode == 0
    name = run["kernel"]
    renamed = path.read_text().replace(f"def {name}(", f"def {name}_plain(")
    assert renamed.split("\n\n\ndef main")[0] in fast.read_text()
    assert getattr(load(fast), name).__name__ == name


@pytest.mark.filterwarnings("ignore:.*the fallback runs")
def test_the_result_takes_every_call_that_the_original_did(hopper, tmp_path, monkeypatch):
    name = "cuda" if hopper.is_gpu else "cpu"
    run, fast = optimize(KERNELS / "matmul.py", CUBE, "--attempts=3", folder=tmp_path, device=name)
    assert "tma_roles" in recipes_in(run) and run["measured"] == hopper.is_gpu

    def check(m, n, k, **constants):
        a, b = hopper.normal((m, k), "bfloat16"), hopper.normal((n, k), "bfloat16")
        c = load(fast).matmul(a, b, **constants)
        assert c.is_contiguous() if hopper.is_gpu else c.flags.c_contiguous
        assert_close(hopper.get(c), hopper.get(a) @ hopper.get(b).T, 1e-2)

    check(130, 264, 136)
    check(130, 264, 131)
    check(3, 5, 8)
    check(1, 3, 8)
    check(70, 72, 40, BM=64, BN=128)
    monkeypatch.setenv("PAVO_TARGET", "sm_80")
    check(70, 72, 40)


def test_untested_generics_run_the_original(tmp_path):
    _, fast = optimize(PLAIN / "gated.py", CUBE, "-DF=f16,bias=None", folder=tmp_path)
    assert "pv.handles(bias is None and x.dtype == pv.f16)" in fast.read_text()
    for defines, is_fast in (
        ("F=f16,bias=None", True),
        ("F=bf16,bias=None", False),
        ("F=f16", False),
    ):
        assert ("wgmma" in pavo("compile", fast, "-D", defines).stdout) == is_fast


def test_a_fixed_constant_stays(tmp_path):
    run, fast = optimize(KERNELS / "matmul.py", CUBE, "-DBN=128", folder=tmp_path)
    assert "BN == 128" in fast.read_text() and "tma_roles" in recipes_in(run)


def without_rewrites(folder):
    """Replaces the recipes that could change a kernel without products."""
    for name in ("warps", "vector_access"):
        recipe = (ROOT / "recipes" / f"{name}.toml").read_text()
        kept = recipe[: recipe.index("rewrite =")] + recipe[recipe.index("before =") :]
        (folder / f"{name}.toml").write_text(kept)
    return f"--recipes={folder}"


def test_other_defaults_change_no_other_byte(tmp_path):
    path = write_kernel(tmp_path / "scale.py", SCALE.replace("] = 32,", "] = 32,  # breit, über"))
    saved = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    path.write_bytes(saved)
    np.save(tmp_path / "x.npy", np.ones(1_000_000, "f"))
    flags = f"--input=x={tmp_path}/x.npy", "--device=cpu", without_rewrites(tmp_path)
    done = pavo("optimize", path, *flags, "-o", path)
    assert "N=1000000" in done.stdout and "estimate" in done.stdout
    assert path.read_bytes() == saved.replace(b"] = 32", b"] = 64")


def test_line_endings_are_kept(tmp_path):
    path = write_kernel(tmp_path / "double.py", DOUBLE)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    _, fast = optimize(path, "--shape=N=10000000", folder=tmp_path)
    assert b"fallback=" in fast.read_bytes() and b"\n" not in fast.read_bytes().replace(
        b"\r\n", b""
    )


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("values * factor", "values * TILE", "wrong"),
        ("pv.cdiv(N, TILE)", "pv.cdiv(N, 2 * TILE - 32)", "refuted"),
        ("        for i in", "        pv.requires(N >= TILE)\n        for i in", "contract"),
    ],
)
def test_a_constant_that_matters_is_left_alone(old, new, outcome, tmp_path, archive):
    path = write_kernel(tmp_path / "scale.py", SCALE.replace(old, new))
    _, fast = optimize(path, "--shape=N=1000000", without_rewrites(tmp_path), folder=tmp_path)
    assert outcomes(archive) == [outcome] and fast.read_text() == path.read_text()


@pytest.mark.parametrize(
    "factor", ["(2.0 if i < 100 else 1.0)", "pv.max(pv.load(x.tile(i * 32, 32)))"]
)
def test_a_size_that_is_part_of_the_result_stays(factor, tmp_path):
    path = write_kernel(tmp_path / "double.py", DOUBLE.replace("2 * pv", f"{factor} * pv"))
    done = pavo("rewrite", path, "vector_access")
    assert done.returncode == 2 and "cannot change" in done.stderr


def test_one_of_several_defaults_changes_beside_a_fallback(tmp_path):
    source = SCALE.replace("] = 32,", "] = 32, U: pv.Const = 1,").replace(
        "        for i in", "        assert TILE * U <= 64\n        for i in"
    )
    path = write_kernel(tmp_path / "scale.py", source)
    run, fast = optimize(path, "--shape=N=1000000", without_rewrites(tmp_path), folder=tmp_path)
    assert run["plan"] == "constants:TILE=64" and pavo("check", fast, "-DU=2").returncode == 0
    done = pavo("optimize", fast, "--kernel=scale_plain", "--shape=N=9", "-o", fast)
    assert done.returncode == 2 and "is the fallback of `scale`" in done.stderr


def test_a_step_that_is_refuted_is_left_out(tmp_path, archive):
    """Clusters pad the grid, and a padded item would read past the end of `a`."""
    path = edited(
        "matmul",
        tmp_path,
        "acc = pv.zeros((BM, BN), pv.f32)",
        "acc = pv.zeros((BM, BN)) + a[i * BM, 0] * 0",
    )
    run, _ = optimize(path, CUBE, folder=tmp_path)
    assert run["microseconds"] < run["original_microseconds"] / 2
    assert outcomes(archive)[-1] == "passed" and outcomes(archive).count("refuted") in (1, 2, 3, 4)
    assert "smallest case" in rows(archive)[1]["message"]


def test_the_budget_is_kept_and_nothing_is_clobbered(tmp_path):
    run, fast = optimize(KERNELS / "matmul.py", CUBE, "--budget=0", folder=tmp_path)
    assert (run["attempts"], run["winner"]) == (0, 0)
    done = pavo("optimize", wrong_matmul(tmp_path), CUBE, "-o", fast)
    assert (done.returncode, fast.read_text()) == (1, (KERNELS / "matmul.py").read_text())


def test_rewrite_applies_steps_by_hand(tmp_path):
    done = pavo("rewrite", KERNELS / "matmul.py", "tiling:columns=128", "swizzle", "tensor_cores")
    assert "pv.wgmma(x, y.T, acc)" in done.stdout and "pv.assert_tags" in done.stdout
    for step, message in [
        ("tma_roles", "it may need these first: tensor_cores"),
        ("tilling", "did you mean `tiling`?"),
        ("tiling:rows", "is not a knob"),
        ("tiling:,", "is not a knob"),
        ("tiling:depth=3", "needs a value for each of"),
        ("split_k", "has no rewrite"),
    ]:
        done = pavo("rewrite", KERNELS / "matmul.py", step)
        assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "reads recipes of version 1"),
        ("when =", "whence =", "lacks `when`"),
        ("gain =", "gian =", "did you mean `gain`?"),
        ('["product"]', '["products"]', 'cannot have "products"'),
        ('"tile_order"', '"sort"', "no such rewrite"),
        ("group = 8", "band = 8", "needs a value for each of: group"),
        ('"persistence"', '"mine"', "each come after the next"),
        ('"persistence"', '"other"', "which is no recipe"),
        ("cures = [", "cures = ", "this is not TOML"),
    ],
)
def test_a_users_recipe_is_checked(old, new, message, tmp_path):
    recipe = (ROOT / "recipes" / "tile_order.toml").read_text()
    (tmp_path / "mine.toml").write_text(recipe)
    assert "* mine " in pavo("recipes", PAVO_RECIPES=str(tmp_path)).stdout
    assert old in recipe
    (tmp_path / "mine.toml").write_text(recipe.replace(old, new))
    done = pavo("recipes", "--recipes", tmp_path)
    assert done.returncode == 2 and message in done.stderr and "mine.toml:" in done.stderr
