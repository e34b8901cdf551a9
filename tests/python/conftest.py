from collections.abc import Iterator

import pytest
from support import Device


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAVO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("PAVO_TARGET", raising=False)
        patch.delenv("PAVO_CHECK_INPUTS", raising=False)
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> Device:
    return Device(request.param)


@pytest.fixture
def hopper(device: Device) -> Device:
    if device.torch and device.torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    return device


@pytest.fixture(params=["native", "sm_80"])
def any_target(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.param != "native":
        monkeypatch.setenv("PAVO_TARGET", request.param)
