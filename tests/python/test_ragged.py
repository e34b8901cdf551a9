"""Slices with run-time bounds and `pv.offsets`, against NumPy."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pavo as pv
import pytest
from support import Device, Guarded, assert_close, load, pavo

DEVICES = "cpu", "cuda", "hip"
PATH = Path(__file__).parent / "kernels" / "ragged.py"
LENGTHS = [[70], [0, 1, 64, 0, 0, 65, 3, 0], [12, 24, 11]]

pytestmark = pytest.mark.filterwarnings("error::pavo.KernelWarning")


@pytest.fixture(scope="module")
def kernels() -> Any:
    return load(PATH)


def offsets(lengths: list[int]) -> Any:
    return np.cumsum([0, *lengths])


@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
def test_tma_stores_stay_in_their_sequence(
    kernels: Any, hopper: Device, lengths: list[int]
) -> None:
    cu = offsets(lengths)
    a = hopper.normal((cu[-1], 72), "bfloat16")
    w = hopper.normal((len(lengths), 80, 72), "bfloat16")
    c = Guarded(hopper, (cu[-1], 80), "bfloat16")
    kernels.grouped_matmul(a, w, hopper.put(cu, "int32"), c.view)
    parts = [hopper.get(a)[i:j] @ hopper.get(w)[g].T for g, (i, j) in enumerate(pairwise(cu))]
    assert_close(c.result(), np.concatenate(parts), 1e-2)


@pytest.mark.parametrize("lengths", [*LENGTHS, [0, 0]], ids=str)
def test_tma_loads_read_zeros_past_their_sequence(
    kernels: Any, hopper: Device, lengths: list[int]
) -> None:
    cu = offsets(lengths)
    x, y = hopper.normal((cu[-1], 2, 128), "bfloat16"), hopper.normal((cu[-1], 64), "bfloat16")
    sums = hopper.get(kernels.grouped_outer(x, y, hopper.put(cu, "int32")))
    for g, (i, j) in enumerate(pairwise(cu)):
        expected = np.einsum("thm,tn->hmn", hopper.get(x)[i:j], hopper.get(y)[i:j])
        assert_close(sums[g], expected, 1e-4)


@pytest.mark.parametrize("lengths", LENGTHS, ids=str)
def test_boxes_clip_at_both_ends(kernels: Any, device: Device, lengths: list[int]) -> None:
    cu = offsets(lengths)
    x, y = device.normal((cu[-1], 8), "float32"), Guarded(device, (cu[-1], 8), "float32")
    kernels.neighbour_sums(x, device.put(cu, "int64"), y.view)
    padded = [np.pad(device.get(x)[i:j], ((1, 1), (0, 0))) for i, j in pairwise(cu)]
    assert_close(y.result(), np.concatenate([p[:-2] + p[1:-1] + p[2:] for p in padded]), 1e-6)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 8, 9, 33])
def test_each_thread_finds_its_sequence(kernels: Any, device: Device, count: int) -> None:
    lengths = [*device.random.integers(0, 4, count - 1), 2]
    cu = offsets(lengths)
    places = kernels.positions(device.put([0] * cu[-1], "float32"), device.put(cu, "int32"))
    expected = [[b, t] for b, length in enumerate(lengths) for t in range(length)]
    assert device.get(places).tolist() == expected


@pytest.mark.parametrize(
    ("cu", "words"),
    [
        ([1, 2, 5], r"cu\[0\] == 0.*cu\[0\]=1"),
        ([0, 2, 4], r"cu\[-1\] == T.*cu\[2\]=4"),
        ([0, 6, 5], r"cu\[b\] <= cu\[b \+ 1\].*cu\[1\]=6"),
    ],
)
def test_bad_offsets_are_refused(kernels: Any, cu: list[int], words: str) -> None:
    with pytest.raises(pv.ArgumentError, match=words):
        kernels.positions(np.zeros(5, "f"), np.array(cu, "i"))


def test_the_command_draws_offsets_that_rise(tmp_path: Path) -> None:
    output = f"--output=places={tmp_path / 'places.npy'}"
    done = pavo("run", PATH, "--kernel=positions", "--device=cpu", "--shape=B=6,T=100", output)
    assert done.returncode == 0, done.stderr
    assert len(np.unique(np.load(tmp_path / "places.npy")[:, 0])) > 2
