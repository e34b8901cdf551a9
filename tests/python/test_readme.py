"""The README's kernel gets the counterexample that the README shows, and is proved once mended."""

import re

from support import ROOT, pavo


def test_first_screen(tmp_path, monkeypatch):
    source, session = re.findall(r"```\w*\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[:2]
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "matmul.py"
    path.write_text(source)
    done = pavo("check", path.name)
    assert done.returncode == 1
    assert session.partition("\n")[2] in done.stdout + done.stderr

    path.write_text(source.replace("(j * 64, 0)", "(j * 64, k)"))
    assert pavo("check", path.name).returncode == 0
