"""What Pavo asks of the CUDA driver, seen through a stand-in that records it. No GPU is needed."""

import re
import struct
from pathlib import Path

import pytest
from mock_driver import Driver
from support import KERNELS, SCALE, SPILLING, pavo, write_kernel

GEMM = KERNELS / "gemm_hopper.py"


def parameter_sizes(kernel: Path, variant: str = "aligned") -> str:
    ptx = pavo("compile", kernel, "--emit", "ptx", "--variant", variant).stdout
    entry = ptx[ptx.index(".entry") :].split(")")[0]
    found = re.findall(r"\.param (?:\.align \d+ )?\.[a-z](\d+)[^,\[]*(?:\[(\d+)\])?", entry)
    return " ".join(str(int(bits) // 8 * int(count or 1)) for bits, count in found)


def test_tensor_maps_and_a_persistent_launch(driver: Driver) -> None:
    arguments = "run", GEMM, "--shape", "M=4096,N=4090,K=9", "--device", "cuda:1"
    assert driver.pavo(*arguments, MOCK_CUDA_ARGUMENTS=parameter_sizes(GEMM)).returncode == 0
    maps = driver.calls("map")
    assert sorted((m["extents"], m["strides"]) for m in maps) == [
        ([9, 4090], [32]),
        ([9, 4096], [32]),
        ([4090, 4096], [8192]),
    ]
    assert all(m["bf16"] and m["swizzle128"] and m["box"][0] == 64 for m in maps)
    (load,), (reserve,), (launch,) = map(driver.calls, ["load", "reserve", "launch"])
    assert (load["cubin"], load["relaxed"]) == (1, 1)
    # 256 clusters take four waves of 66, and so do 64.
    assert (launch["blocks"], launch["threads"], launch["context"]) == (128, 384, 11)
    assert launch["early"]
    assert launch["shared"] == reserve["shared"] == driver.calls("occupancy")[0]["shared"]
    assert {m["number"] for m in maps} <= set(launch["arguments"])


def test_remembered_tensor_maps_follow_the_view(driver: Driver) -> None:
    program = """
        from gemm_hopper import gemm_hopper
        a, b, c = np.zeros((3, 16, 16), "H")
        for left, device in (a[:8], 0), (a[:8], 0), (a[::2], 0), (a[::2], 1):
            gemm_hopper(*(MockTensor(array, device) for array in (left, b, c[:8])))
        print(a.ctypes.data)
    """
    address = int(driver.python(program, MOCK_CUDA_ARGUMENTS=parameter_sizes(GEMM)))
    maps = {m["number"]: m for m in driver.calls("map") if m["address"] == address}
    passed = [launch["arguments"][-3:] for launch in driver.calls("launch")]
    used = [maps[number] for numbers in passed for number in numbers if number in maps]
    assert [(m["strides"], m["context"]) for m in used] == [
        ([32], 10),
        ([32], 10),
        ([64], 10),
        ([64], 11),
    ]


def test_arguments_reach_the_kernel(driver: Driver, tmp_path: Path) -> None:
    path = write_kernel(tmp_path / "scale.py", SCALE)
    program = """
        from scale import scale
        x, y = (MockTensor(np.zeros(72, "f"), device=1) for _ in range(2))
        scale(x, y, 1.5, -2)
        print(x.array.ctypes.data, y.array.ctypes.data, x.stream)
    """
    printed = driver.python(program, MOCK_CUDA_ARGUMENTS=parameter_sizes(path))
    x, y, stream = map(int, printed.split())
    (launch,) = driver.calls("launch")
    assert launch["arguments"][:4] == [x, y, *struct.unpack("II", struct.pack("fi", 1.5, -2))]
    assert (launch["blocks"], launch["context"], launch["stream"], stream) == (3, 11, 0, 1)
    assert driver.calls("synchronize") == []


def test_dynamic_schedule_gets_a_counter_that_is_zeroed_once(
    driver: Driver, tmp_path: Path
) -> None:
    source = SCALE.replace("pv.cdiv(N, TILE))", 'pv.cdiv(N, TILE), schedule="dynamic")')
    path = write_kernel(tmp_path / "scale.py", source)
    program = """
        from scale import scale
        for _ in range(2):
            scale(MockTensor(np.zeros(72, "f")), MockTensor(np.zeros(72, "f")))
    """
    driver.python(program, MOCK_CUDA_ARGUMENTS=parameter_sizes(path))
    (first,) = driver.calls("fill")
    assert first["value"] == 0 and [each["stream"] for each in driver.calls("synchronize")] == [77]
    assert [first["address"] in each["arguments"] for each in driver.calls("launch")] == [True] * 2


def test_new_shapes_load_only_the_two_variants(driver: Driver) -> None:
    driver.python("""
        from softmax import softmax
        for n in 8, 64, 7, 1024, 33, 1:
            softmax(MockTensor(np.zeros((3, n), "f")), MockTensor(np.zeros((3, n), "f")))
    """)
    assert (len(driver.calls("load")), len(driver.calls("launch"))) == (2, 6)


def test_spills_warn_once_in_each_process(driver: Driver, tmp_path: Path) -> None:
    write_kernel(tmp_path / "crowded.py", SPILLING)
    program = """
        import warnings
        from crowded import crowded
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                crowded(MockTensor(np.zeros((3, 32768), "f")), MockTensor(np.zeros(32768, "f")))
        for warning in caught:
            print(warning.category.__name__, warning.message)
    """
    (cold,), (cached,) = (driver.python(program).splitlines() for _ in range(2))
    assert cold == cached and cold.startswith("KernelWarning `crowded`: registers spill")


def test_huge_grid_is_split(driver: Driver, tmp_path: Path) -> None:
    source = """
        M = pv.dims("M")

        @pv.kernel(warps=1)
        def fill(y: pv.Out[pv.u8, M, 3]):
            for i, j in pv.grid(M, 3):
                y[i, j] = 1
    """
    sizes = parameter_sizes(write_kernel(tmp_path / "huge.py", source), "general")
    program = """
        from huge import fill
        fill(MockTensor(np.zeros((2, 4), "B")[:, :3], shape=(2**31 - 2, 3)))
    """
    driver.python(program, MOCK_CUDA_ARGUMENTS=sizes)
    launches, most = driver.calls("launch"), 2**31 - 1
    assert [launch["blocks"] for launch in launches] == [most, most, most - 3]
    changing = [set(v) for v in zip(*(launch["arguments"] for launch in launches), strict=True)]
    assert [values for values in changing if len(values) > 1] == [{0, most, 2 * most}]


def test_refusals_launch_nothing(driver: Driver) -> None:
    program = """
        from expert_matmul import expert_matmul
        from softmax import softmax
        def attempt(kernel, *arguments):
            try:
                kernel(*arguments)
            except pv.ArgumentError as error:
                print(str(error).splitlines()[0])
        x = np.zeros((2, 4), "f")
        attempt(softmax, MockTensor(x), MockTensor(x.copy(), device=1))
        attempt(softmax, MockTensor(x), x.copy())
        attempt(softmax, MockTensor(x))
        shapes = (3, 8), (2, 8, 8), (64,), (1,), (64, 8)
        arrays = [np.full(shape, 2, "i" if len(shape) == 1 else "H") for shape in shapes]
        attempt(expert_matmul, *map(MockTensor, arrays))
    """
    messages = driver.python(program, PAVO_CHECK_INPUTS="1").splitlines()
    expected = ["cuda:0, but is on cuda:1", "but is on cpu", "cannot allocate `y`", "expert[0]=2"]
    assert [part in message for part, message in zip(expected, messages, strict=True)] == [True] * 4
    assert driver.calls("launch") == []


@pytest.mark.parametrize(
    ("chip", "forced", "target", "cubin"),
    [
        ("90", "", "sm_90a", 1),
        ("86", "", "sm_80", 1),
        ("100", "", "sm_80", 0),
        ("90", "sm_80", "sm_80", 0),
    ],
)
def test_target_follows_the_gpu(
    driver: Driver, chip: str, forced: str, target: str, cubin: int
) -> None:
    arguments = "run", KERNELS / "softmax.py", "--shape", "M=2,N=8"
    done = driver.pavo(*arguments, MOCK_CUDA_CHIP=chip, PAVO_TARGET=forced)
    assert f"on cuda:0 (Mock GPU, {target})" in done.stdout
    assert [load["cubin"] for load in driver.calls("load")] == [cubin]


@pytest.mark.parametrize(
    ("kernel", "flags", "environment", "message"),
    [
        ("matmul", [], {"MOCK_CUDA_CHIP": "0"}, "CUDA_ERROR_NO_DEVICE"),
        ("matmul", [], {"MOCK_CUDA_CHIP": "75"}, "(compute capability 7.5) is not supported"),
        ("matmul", ["--target", "sm_90a"], {"MOCK_CUDA_CHIP": "80"}, "sm_90a does not run on"),
        ("matmul", [], {"PAVO_NVRTC": "missing.so"}, "PAVO_NVRTC is `missing.so`"),
        ("gemm_staged", ["-D", "STAGES=4"], {"MOCK_CUDA_CHIP": "86"}, "bytes of shared memory"),
    ],
)
def test_machine_that_cannot_run_it(
    driver: Driver, kernel: str, flags: list[str], environment: dict[str, str], message: str
) -> None:
    output = driver.log.with_name("c.npy")
    arguments = "--shape", "M=8,N=8,K=8", "--device", "cuda", "--output", f"c={output}", *flags
    done = driver.pavo("run", KERNELS / f"{kernel}.py", *arguments, **environment)
    assert (done.returncode, done.stderr.count("error["), output.exists()) == (2, 1, False)
    assert message in done.stderr
    assert driver.calls("launch") == []


def test_bench_goes_by_the_gpus_clock(driver: Driver, tmp_path: Path) -> None:
    path = write_kernel(tmp_path / "scale.py", SCALE)
    assert "\n2000.0 us" in driver.pavo("bench", path, "--shape", "N=64000").stdout


def test_doctor_notices_a_gpu_that_computes_nothing(driver: Driver) -> None:
    done = driver.pavo("doctor")
    assert done.returncode == 1
    assert re.search(r"cuda:1 +a sample kernel gave a wrong element", done.stdout)


def test_a_kernel_that_starts_early_waits_before_it_touches_a_tensor(tmp_path: Path) -> None:
    loop = "        for i in pv.grid"
    source = SCALE.replace(loop, "        factor = x[0]\n" + loop)
    loads_first = write_kernel(tmp_path / "scale.py", source)
    softmax = KERNELS / "softmax.py"
    for kernel, access in (
        (GEMM, "cp.async.bulk.tensor"),
        (softmax, ".global"),
        (loads_first, ".global"),
    ):
        body = pavo("compile", kernel, "--emit", "cuda").stdout
        assert body.index("griddepcontrol.wait") < body.index(access)
        assert ".global.nc" not in body
    assert "griddepcontrol" not in pavo("compile", softmax, "--target", "sm_80").stdout
