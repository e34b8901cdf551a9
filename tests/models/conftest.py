import pytest


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    monkeypatch.setenv("PAVO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PAVO_TARGET", raising=False)
