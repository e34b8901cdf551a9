import pytest
from pavo.train._sandbox.template import shared_template


@pytest.fixture(autouse=True)
def isolation():
    template = shared_template(())
    if template.isolation == "none":
        pytest.skip(f"this machine cannot isolate a sandbox: {template.obstacles}")
