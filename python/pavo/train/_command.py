"""`pavo reward` of a Python program. The command has parsed the flags."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from pavo.errors import ArgumentError, Error
from pavo.train._reward import Reward, score
from pavo.train._trial import Tests

_SECONDS = 10


def _read(path: str) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ArgumentError(f"cannot read `{path}`: {error.strerror}") from None
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError:
        raise ArgumentError(f"`{path}` is not UTF-8 text") from None


def _report(result: Reward) -> str:
    lines = [f"reward {result.reward:.3f}" + (f": {result.message}" if result.message else "")]
    if result.status in ("scored", "empty"):
        lines.append(
            f"  quality {result.quality:.3f}: security {result.security:g}, types {result.types:g}"
        )
    for finding in result.findings:
        lines.append(f"    line {finding.line}: CWE-{finding.cwe}: {finding.message}")
        lines += [f"      line {step.line}: {step.text}" for step in finding.path]
    lines += [f"    line {each.line}: mypy: {each.message}" for each in result.type_errors]
    if tests := result.tests:
        lines.append(f"  tests {tests.share:.3f}: {tests.passed} of {tests.total} passed")
        lines += [f"    {failure}" for failure in tests.failures]
    return "\n".join(lines)


def main(path: str, tests_path: str, alpha: str, seconds: str, isolated: str, as_json: str) -> int:
    stem = Path(path).stem
    modules = (stem,) if stem.isidentifier() and stem not in sys.stdlib_module_names else ()
    try:
        reply = _read(path)
        tests = Tests(_read(tests_path), modules) if tests_path else None
        result = score(reply, tests, float(alpha), int(seconds) or _SECONDS, bool(isolated))
    except Error as error:
        message = str(error).replace("require_isolation=False", "--no-isolation")
        print(f"error[{error.kind}]: {message}", file=sys.stderr)
        return 2
    if "@pv.kernel" in reply:
        print("warning: this was scored as Python; a kernel needs --contract", file=sys.stderr)
    report = json.dumps({"version": 1, **asdict(result)}, indent=2) if as_json else _report(result)
    sys.stdout.buffer.write(report.encode(errors="replace") + b"\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
