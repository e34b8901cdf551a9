from collections.abc import Iterator
from pathlib import Path

import pytest
from mock_driver import Driver, build_mock
from mock_hip import build_runtime, move_to_amd
from support import Device


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAVO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        for variable in ("PAVO_TARGET", "PAVO_CHECK_INPUTS", "PAVO_RECIPES"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(autouse=True)
def archive(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("PAVO_ARCHIVE", str(tmp_path / "archive.db"))
    return tmp_path / "archive.db"


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_mock(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def driver(mock_folder: Path, tmp_path: Path) -> Driver:
    return Driver(mock_folder, tmp_path / "calls.jsonl")


@pytest.fixture(scope="session")
def hip_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_runtime(tmp_path_factory.mktemp("hip"))


@pytest.fixture
def amd(hip_folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    move_to_amd(hip_folder, monkeypatch)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A file may name its DEVICES. `hip` is the stand-in for an AMD GPU."""
    if "device" in metafunc.fixturenames:
        names = getattr(metafunc.module, "DEVICES", ("cpu", "cuda"))
        needs_hopper = "hopper" in metafunc.fixturenames
        usable = [name for name in names if name != "hip" or not needs_hopper]
        metafunc.parametrize("device", usable, indirect=True)


@pytest.fixture
def device(request: pytest.FixtureRequest) -> Device:
    if request.param == "hip":
        request.getfixturevalue("amd")
    return Device(request.param)


@pytest.fixture
def hopper(device: Device) -> Device:
    if device.torch and device.torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    return device


@pytest.fixture(params=["native", "sm_80", "gfx942"])
def any_target(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, device: Device
) -> None:
    if request.param != "native":
        if device.is_amd or (device.is_gpu and request.param == "gfx942"):
            pytest.skip("this device does not run that target, or runs it anyway")
        monkeypatch.setenv("PAVO_TARGET", request.param)
