"""The loop with a model, through the vendors' SDKs and a fake server."""

import os
import textwrap
import threading

import numpy as np
import pytest
from fake_model import TOKENS, FakeModel, Status, Stopped
from runs import DOUBLE, outcomes, rows
from support import load, pavo, write_kernel

KEY = "sk-test-0123456789abcdef"
WIDE = textwrap.dedent(DOUBLE).replace(" 32", " 1024")
both_vendors = pytest.mark.parametrize("model", ["openai", "anthropic"], indirect=True)


def reply(old="", new="", source=WIDE):
    assert old in source
    return f"Here it is.\n```python\n{source.replace(old, new)}```\n"


@pytest.fixture(autouse=True)
def only_a_fake_key(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


@pytest.fixture
def model(request):
    with FakeModel(getattr(request, "param", "openai")) as server:
        yield server
        server.shutdown()


@pytest.fixture
def optimize(model, tmp_path):
    def run(*flags, source=DOUBLE, alone=True):
        path = write_kernel(tmp_path / "double.py", source)
        common = "--shape=N=10000000", "--device=cpu", "-o", tmp_path / "fast.py"
        return pavo("optimize", path, *common, *model.flags, *["--model-only"] * alone, *flags)

    return run


@both_vendors
def test_a_counterexample_goes_back_verbatim(model, optimize, archive, tmp_path):
    model.edits = [reply("x.tile(i * 1024", "x.tile(i * 512"), reply()]
    assert optimize("--attempts=2").returncode == 0
    _, wrong, mended = rows(archive)
    assert (wrong["outcome"], mended["outcome"], mended["author"]) == (
        "refuted",
        "passed",
        "repair",
    )
    assert "smallest case: N=1025" in wrong["message"]
    first, second = model.asked("edit")
    assert wrong["message"] in second["last"] and "```python" in first["last"]
    assert 0 < wrong["reward"] < 0.4 < mended["reward"]
    x = np.arange(3000, dtype="f")
    assert (load(tmp_path / "fast.py").double(x) == 2 * x).all()
    assert "1024" in (tmp_path / "fast.py").read_text()


LOOP = "    for i in pv.grid"
STORE = "        pv.store(y.tile(i * 1024, 1024), 2 * pv.load(x.tile(i * 1024, 1024)))\n"


@pytest.mark.parametrize(
    ("old", "new", "outcome", "message"),
    [
        ("    pv.ensures(y, lambda i: pv.Tag(i=i))\n", "", "contract", "`y` is missing"),
        ("y, lambda i: pv.Tag(i=i)", "y, lambda i: pv.garbage", "contract", "`y` differs"),
        ("x, lambda i: pv.Tag(i=i)", "x, lambda i: pv.Tag(i=i % 1024)", "contract", "`x` differs"),
        (LOOP, "    pv.requires(N % 1024 == 0)\n" + LOOP, "contract", "`pv.requires` is new"),
        ("y: pv.Out", "y: pv.InOut", "contract", "the parameter `y` differs"),
        ("pv.cdiv(N, 1024)", "N // 1024", "refuted", "coverage"),
        (STORE, "        pass\n", "refuted", "coverage"),
        ("2 * pv.load(x.tile(i * 1024, 1024))", "0.0", "refuted", "tag-mismatch"),
        ("2 * pv.load", "pv.load", "wrong", "wrong output: y["),
        (
            "2 * pv.load(x.tile(i * 1024, 1024))",
            "2 * abs(pv.load(x.tile(i * 1024, 1024)))",
            "wrong",
            "y[",
        ),
        (LOOP, "    pv.handles(N < 100)\n" + LOOP, "falls-back", "would run at this shape"),
        (LOOP, "    pv.handles(N == 10000000)\n" + LOOP, "falls-back", "can test"),
        ("@pv.kernel", 'open("touched", "w")\n@pv.kernel', "forbidden", "host code"),
        ("warps=4", 'warps=4 or open("touched", "w")', "forbidden", "on import"),
        ("pv.store", "pv.stroe", "invalid", "did you mean"),
        ("):\n", ")\n", "invalid", "error[syntax]"),
        ("def double", "def twice", "no-code", "defines `double`"),
    ],
)
def test_a_candidate_is_rejected(
    old, new, outcome, message, model, optimize, archive, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.edits = [reply(old, new)]
    assert optimize("--attempts=1").returncode == 0
    attempt = rows(archive)[1]
    assert attempt["outcome"] == outcome and message in attempt["message"]
    assert (tmp_path / "fast.py").read_text() == (tmp_path / "double.py").read_text()
    assert attempt["reward"] <= 0.2 and not (tmp_path / "touched").exists()


def test_with_no_contract_a_kernel_that_writes_nothing_fails_its_test(model, optimize, archive):
    def loosened(source):
        lines = source.replace("y: pv.Out", "y: pv.InOut").splitlines(keepends=True)
        return "".join(line for line in lines if "pv.Tag" not in line)

    model.edits = [reply(STORE, "        pass\n", loosened(WIDE))]
    optimize("--attempts=1", source=loosened(DOUBLE))
    assert outcomes(archive) == ["wrong"]


@pytest.mark.parametrize(
    ("parameter", "replied", "words"),
    [
        ("by: pv.f32 = 2.0", "by: pv.f32 = 2.0", "other scalars"),
        ("by: pv.Const = 2", "by: pv.Const = 3", "the new defaults"),
    ],
)
def test_a_parameter_cannot_be_replaced_by_its_default(
    parameter, replied, words, model, optimize, archive
):
    model.edits = [reply("N]):", f"N], {replied}):")]
    optimize(
        "--attempts=1",
        source=DOUBLE.replace("N]):", f"N], {parameter}):").replace("2 * pv", "by * pv"),
    )
    assert outcomes(archive) == ["wrong"] and words in rows(archive)[1]["message"]


def test_more_assertions_earn_nothing(model, optimize, archive):
    assertion = "        pv.assert_tags(lambda t: t.i // 1024 == i, x.tile(i * 1024, 1024))\n"
    for edit in (reply(), reply(STORE, 3 * assertion + STORE)):
        model.edits = [edit]
        optimize("--attempts=1")
    plain, asserted = (row for row in rows(archive) if row["number"] == 1)
    assert plain["outcome"] == "passed" and asserted["reward"] == plain["reward"]


def test_repairs_are_bounded(model, optimize, archive):
    model.edits = [reply("pv.store", "pv.stroe")]
    optimize("--attempts=4", "--repairs=2")
    assert [row["author"] for row in rows(archive)[1:]] == ["model", "repair", "repair", "model"]
    assert len(model.asked("plan")) == 2


def test_trajectories_and_guidance_carry_over_to_another_kernel(model, optimize, archive):
    model.edits = [reply("2 * pv.load", "pv.load"), reply()]
    optimize("--attempts=2", "--repairs=0")
    assert "wrong output" in model.asked("critique")[0]["last"]
    assert [row["text"] for row in rows(archive, "guidance")] == [model.critique]

    model.requests.clear()
    optimize("--attempts=1", source=DOUBLE.replace("2 * pv", "3 * pv"))
    best, worst = model.asked("plan")[0]["last"].split("The worst:")
    assert model.critique in best and "x the speed" in best and "wrong output" in worst


def test_the_model_goes_on_from_the_rewrites(model, optimize, archive):
    model.edits = [Stopped("refusal", "no")]
    done = optimize(alone=False)
    assert done.returncode == 0 and "gave no code in 3 rounds" in done.stderr
    assert "BLOCK: pv.Const" in model.asked("edit")[0]["last"].split("The kernel is")[-1]
    assert rows(archive, "runs")[0]["winner"] > 0


@both_vendors
def test_no_sampling_parameter_is_sent_unless_it_is_set(model, optimize):
    model.edits = [reply()]
    optimize("--attempts=1")
    limit = "max_tokens" if model.vendor == "anthropic" else "max_completion_tokens"
    assert {key for each in model.requests for key in each["body"]} - {"system"} == {
        "model",
        "messages",
        limit,
    }
    optimize(
        "--attempts=1",
        "--model-option=temperature=0.25",
        "--model-option=user=me",
        "--reply-tokens=99",
    )
    body = model.requests[-1]["body"]
    assert (body["temperature"], body["user"], body[limit]) == (0.25, "me", 99)


@both_vendors
def test_truncation_and_refusal(model, optimize, archive):
    model.edits = [Stopped("length", reply()), Stopped("refusal", "I will not."), reply()]
    optimize("--attempts=3")
    _, cut, refused, right = rows(archive)
    assert "cut off" in cut["message"] and "cut off" in model.asked("edit")[1]["last"]
    assert "refused: I will not." in refused["message"]
    assert (right["outcome"], right["author"]) == ("passed", "model")


@both_vendors
def test_rate_limits_are_retried_and_then_end_the_run_in_good_order(model, optimize, archive):
    model.edits = [Status(429), Status(529), reply(), Status(429, "slow down")]
    done = optimize()
    assert done.returncode == 0 and "still busy" in done.stderr and "slow down" in done.stderr
    assert outcomes(archive) == ["passed"] and "best: #1" in done.stdout


@both_vendors
def test_an_overflow_shrinks_the_prompt(model, optimize, archive):
    words = {"openai": "maximum context length is 9", "anthropic": "prompt is too long: 9 tokens"}
    model.edits = [reply()]
    model.override = lambda request: (
        Status(400, words[model.vendor]) if request["size"] > 3000 else None
    )
    assert optimize("--attempts=1").returncode == 0 and outcomes(archive) == ["passed"]
    sizes = [request["size"] for request in model.asked("edit")]
    assert len(sizes) > 1 and sizes == sorted(sizes, reverse=True)

    model.override = lambda request: Status(400, words[model.vendor])
    done = optimize()
    assert done.returncode == 2 and "does not fit its context" in done.stderr


@both_vendors
def test_a_key_reaches_only_the_server(model, optimize, archive, tmp_path):
    model.edits = [reply(LOOP, f"    # {KEY}\n{LOOP}"), Status(401, f"the key {KEY} is wrong")]
    done = optimize()
    assert done.returncode == 2 and "the key [key] is wrong" in done.stderr
    assert KEY in model.requests[0]["headers"] and "1024" in (tmp_path / "fast.py").read_text()
    pavo("report", "-o", tmp_path / "run.html")
    assert KEY not in done.stdout + done.stderr
    assert all(KEY.encode() not in path.read_bytes() for path in tmp_path.iterdir())


@both_vendors
@pytest.mark.parametrize("body", [b"{}", b"<html>"])
def test_a_server_with_another_protocol(body, model, optimize):
    model.override = lambda request: body
    done = optimize()
    assert done.returncode == 2 and f"not in the {model.vendor} protocol" in done.stderr


def test_the_token_budget(model, optimize, archive):
    model.edits = [reply("pv.store", "pv.stroe")]
    done = optimize("--tokens=20000")
    assert "budget of 20000 tokens is spent" in done.stderr
    assert 0 < rows(archive, "runs")[0]["tokens"] == TOKENS * len(model.requests) <= 20000


def test_the_time_budget_ends_a_request_that_is_never_answered(model, optimize):
    over = threading.Event()
    model.override = lambda request: "" if over.wait() else None
    done = optimize("--budget=6")
    over.set()
    assert done.returncode == 0 and "best: the original" in done.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model=fake"], "openai:NAME or anthropic:NAME"),
        (["--model=anthropic:fake"], "$ANTHROPIC_API_KEY"),
        (["--model=openai:fake", "--model-url=localhost"], "must start with http"),
        (["--repairs=1"], "requires --model"),
    ],
)
def test_bad_model_flags_fail_before_any_work(flags, message, archive, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    path = write_kernel(tmp_path / "double.py", DOUBLE)
    done = pavo("optimize", path, "--shape=N=9", "-o", tmp_path / "fast.py", *flags)
    assert done.returncode == 2 and message in done.stderr and not archive.exists()


@both_vendors
def test_a_query_in_the_url_stays_a_query(model, tmp_path):
    model.edits = [reply()]
    path = write_kernel(tmp_path / "double.py", DOUBLE)
    name, url = model.flags
    flags = "--shape=N=10000000", "--device=cpu", "--model-only", "--attempts=1"
    done = pavo("optimize", path, *flags, name, url + "?api-version=1", "-o", tmp_path / "fast.py")
    assert done.returncode == 0, done.stderr
    request = model.asked("edit")[0]
    assert request["path"] in ("/v1/messages", "/v1/chat/completions")
    assert request["query"] == "api-version=1"
