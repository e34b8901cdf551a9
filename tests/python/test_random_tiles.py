"""Seeded random tile programs against NumPy: odd shapes, odd warps, every rearrangement."""

import os
import random

import numpy as np
import pytest
from support import load, write_kernel

DEVICES = "cpu", "cuda", "hip"
EXTENTS = [1, 2, 3, 5, 8, 16, 20, 24, 32, 40, 64]
SIDE = 72
SEEDS = int(os.environ.get("PAVO_RANDOM_PROGRAMS", "24"))


class Program:
    """Kernel statements, and beside each tile its value. All are small integers, and so exact."""

    def __init__(self, seed, inputs):
        self.random = random.Random(seed)
        self.inputs = inputs
        self.lines = []
        self.tiles = []

    def add(self, expression, value):
        name = f"t{len(self.tiles)}"
        self.lines.append(f"{name} = {expression}")
        self.tiles.append((name, value))
        return name, value

    def load(self, rows=None, columns=None):
        shape = (rows or self.random.choice(EXTENTS), columns or self.random.choice(EXTENTS))
        source = self.random.choice(list(self.inputs))
        flip = self.random.random() < 0.3
        height, width = shape[::-1] if flip else shape
        top, left = (self.random.choice([0, 0, 8, 3, -2, 48]) for _ in range(2))
        padded = np.pad(self.inputs[source], SIDE)[SIDE + top :, SIDE + left :][:height, :width]
        box = f"pv.load({source}.tile(({top}, {left}), ({height}, {width}))).to(pv.f32)"
        return self.add(box + ".T" * flip, padded.T if flip else padded)

    def bounded(self, expression, value):
        return self.add(f"pv.minimum(pv.maximum({expression}, -9.0), 9.0)", np.clip(value, -9, 9))

    def partner(self, rows, columns):
        fitting = [tile for tile in self.tiles if tile[1].shape == (rows, columns)]
        reuse = fitting and self.random.random() < 0.6
        return self.random.choice(fitting) if reuse else self.load(rows, columns)

    def step(self):
        name, value = self.tiles[-1]
        rows, columns = value.shape
        axis = self.random.randrange(2)
        match self.random.randrange(8):
            case 0:
                self.add(f"{name}.T", value.T)
            case 1:
                size = self.random.choice([e for e in EXTENTS if e <= value.shape[axis]])
                start = self.random.choice([0, value.shape[axis] - size])
                cut = f"{':, ' * axis}{start}:{start + size}"
                self.add(f"{name}[{cut}]", value.take(range(start, start + size), axis))
            case 2:
                other, second = self.partner(
                    *self.random.choice([(rows, columns), (rows, 1), (1, columns)])
                )
                self.bounded(f"{name} * {other} - {other}", value * second - second)
            case 3:
                function = self.random.choice(["sum", "max", "min"])
                reduced = getattr(np, function)(value, axis, keepdims=True)
                self.bounded(
                    f"{name} - pv.{function}({name}, axis={axis}, keepdims=True)", value - reduced
                )
            case 4:
                other, second = self.partner(columns, self.random.choice(EXTENTS))
                start, third = self.partner(rows, second.shape[1])
                self.bounded(
                    f"pv.mma({name}.to(pv.bf16), {other}.to(pv.bf16), {start})",
                    value @ second + third,
                )
            case 5:
                below = f"pv.arange({rows})[:, None] % 7 < pv.arange({columns})[None, :] // 3"
                mask = np.arange(rows)[:, None] % 7 < np.arange(columns) // 3
                self.add(f"pv.where({below}, {name}, 2.0)", np.where(mask, value, 2))
            case 6:
                self.bounded(f"pv.cumsum({name}, axis={axis})", value.cumsum(axis))
            case 7:
                buffer = f"s{len(self.tiles)}"
                swizzles = [w for w in (32, 64, 128) if rows % 8 == 0 and 2 * columns % w == 0]
                swizzle = f", swizzle={self.random.choice(swizzles)}" if swizzles else ""
                self.lines.append(f"{buffer} = pv.shared(pv.f16, {value.shape}{swizzle})")
                self.lines += [f"pv.store({buffer}, {name}.to(pv.f16))", "pv.sync()"]
                self.add(f"pv.load({buffer}).to(pv.f32)", value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(device, seed, tmp_path):
    numbers = np.random.default_rng(seed)
    width = SIDE - seed % 2  # Odd seeds take the general variant.
    inputs = {name: numbers.integers(-3, 4, (SIDE, width)) for name in "xh"}
    program = Program(seed, inputs)
    program.load()
    for _ in range(6):
        program.step()
    name, expected = program.tiles[-1]
    rows, columns = expected.shape
    body = "\n        ".join(program.lines)
    source = f"""
M, N = pv.dims("M", "N")

@pv.kernel(warps={program.random.choice([1, 2, 3, 4, 6, 8])})
def kernel(x: pv.In[pv.f32, M, N], h: pv.In[pv.f16, M, N], y: pv.Out[pv.f32, {rows}, {columns}]):
    for _ in pv.grid(1):
        {body}
        pv.store(y.tile((0, 0), {expected.shape}), {name})
"""
    kernel = load(write_kernel(tmp_path / "random_program.py", source)).kernel
    y = kernel(device.put(inputs["x"], "float32"), device.put(inputs["h"], "float16"))
    np.testing.assert_array_equal(device.get(y), expected, source)
