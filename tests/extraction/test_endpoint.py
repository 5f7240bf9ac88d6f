"""Transport and errors. The replies here are scripted, and say nothing of quality."""

import json
import threading

import pytest

from extraction import rig
from extraction.loopback import Loopback, chat
from extraction.test_documents import write_pdf
from plantwatch.invariants.invariant import read_invariants
from plantwatch_extraction.extraction import extract

KEY = "sk-plant-0123456789"


@pytest.fixture
def ask(config, documents):
    def ask(server, **options):
        return extract(config, documents, endpoint=server.url, model="m", **options)

    return ask


def test_a_repeat_is_free_and_every_exchange_can_be_read(ask, config):
    with Loopback(rig.compliant) as server:
        first = ask(server)
    second = ask(server)  # nothing listens now
    assert first.from_model and second.invariants == first.invariants
    assert (second.usage.sent, second.usage.reused) == (0, len(server.requests))
    saved = [json.loads(f.read_text()) for f in config.with_suffix(".replies").iterdir()]
    assert all(any(one["request"] == sent for one in saved) for sent in server.requests)


def test_a_failure_loses_nothing_and_the_run_resumes(config, documents, run):
    output = config.with_name("invariants.toml")
    with Loopback(
        lambda r: rig.compliant(r) if len(server.requests) < 7 else (500, b"full")
    ) as server:
        arguments = ["extract", config, *documents, "--endpoint", server.url, "--model", "m"]
        assert "500: full" in run(*arguments, code=1).output
        partial, answered = read_invariants(output), server.requests[:6]
        assert any(one.reason.startswith("The model") for one in partial)
        server.reply, server.requests[:] = rig.compliant, []
        run(*arguments)
    assert not [request for request in server.requests if request in answered]
    assert read_invariants(output)[: len(partial)] == partial != read_invariants(output)


def test_a_busy_endpoint_is_asked_again(ask):
    with Loopback(lambda r: (429, {}) if len(server.requests) < 3 else rig.compliant(r)) as server:
        assert ask(server).usage.unanswered == 0


def test_one_refused_question_does_not_stop_the_rest(ask):
    too_long = (400, {"error": {"message": "context length exceeded"}})
    with Loopback(lambda r: too_long if len(server.requests) == 1 else rig.compliant(r)) as server:
        result = ask(server)
    assert result.from_model and (result.usage.unanswered, result.usage.stopped) == (1, "")
    assert "context length" in result.usage.faults[0]


def test_an_endpoint_that_is_down_leaves_the_rules(ask, config, documents):
    with Loopback(rig.compliant) as server:
        pass
    result = ask(server, retries=0)
    assert "cannot be reached" in result.usage.stopped
    assert result.invariants == extract(config, documents).invariants


@pytest.mark.parametrize(
    "rubbish",
    [
        (200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
        (200, b"null"),
        (200, b"\xff\xfe"),
        (200, {"choices": []}),
        (200, {"choices": [{"message": {"content": None}}], "usage": "none"}),
        chat("I cannot help with that."),
        chat({"processes": 3, "tags": "LT-101"}),
    ],
)
def test_rubbish_is_kept_for_the_audit_but_never_reused(rubbish, ask, config):
    with Loopback(lambda request: rubbish) as server:
        spoilt = ask(server)
        assert spoilt.from_rules and not spoilt.from_model and "unusable" in spoilt.usage.stopped
        assert len(server.requests) <= 10
        assert list(config.with_suffix(".replies").glob("*.unusable-*.json"))
        server.reply = rig.compliant
        assert ask(server).from_model


def test_a_damaged_saved_reply_is_asked_again(ask, config):
    with Loopback(rig.compliant) as server:
        ask(server)
        next(config.with_suffix(".replies").iterdir()).write_text('{"requ')
        assert ask(server).usage.sent == 1


def test_invented_tags_and_unparsable_equations_are_dropped(ask):
    written = ["d(LT101)/dt = FT102 - ZT101", "LT101 ~ FT999", "__import__('os').getcwd()"]
    relations = [{"equation": text, "reason": "\x1b[2Jbecause"} for text in written]
    with Loopback(lambda request: rig.compliant(request, relations=relations)) as server:
        result = ask(server)
    (kept,) = (one for one in result.from_model if "wrote" in one.reason)
    assert kept.equation == 'd("LT-101") ~ "FT-102" + "ZT-101"' and kept.reason.isprintable()
    assert (result.refused["naming an invented tag"], result.refused["unparsable"]) == (1, 1)


def test_the_budget_is_never_passed(ask):
    with Loopback(
        lambda request: (200, rig.compliant(request)[1] | {"usage": {"total_tokens": 200}})
    ) as server:
        result = ask(server, token_budget=1000, reply_tokens=100)
        assert 0 < 200 * len(server.requests) == result.usage.tokens <= 1000
        assert "token_budget" in result.usage.stopped
        assert ask(server).usage.reused == result.usage.sent


def test_concurrency_is_used_and_bounded(ask):
    flying, most, pair = [], [0], threading.Event()

    def reply(request):
        flying.append(request)
        most[0] = max(most[0], len(flying))
        if len(flying) > 1:
            pair.set()
        if "by which law" in request["messages"][0]["content"]:
            pair.wait(60)
        flying.remove(request)
        return rig.compliant(request)

    with Loopback(reply) as server:
        ask(server, concurrency=2)
    assert most == [2]


def test_parameters_that_a_model_refuses_are_left_out(ask):
    def reply(request):
        for name in ("max_tokens", "temperature"):
            if name in request:
                return 400, {"error": {"message": "Unsupported parameter", "param": name}}
        return rig.compliant(request)

    with Loopback(reply) as server:
        assert ask(server).usage.unanswered == 0
    assert server.requests[-1]["max_completion_tokens"] == 1024


def test_only_the_named_key_is_sent_and_it_is_never_shown(ask, config, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-someone-else")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: for-someone-else")
    monkeypatch.setenv("PLANT_KEY", KEY)
    with Loopback(
        lambda request: (401, {"error": f"{server.headers[-1]['Authorization']} is wrong"})
    ) as server:
        ask(server)
        assert "someone-else" not in str(server.headers[-1])
        assert "[key] is wrong" in ask(server, api_key_env="PLANT_KEY").usage.stopped
        assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"
        server.reply = lambda request: chat(f"Your key is {KEY}")
        ask(server, api_key_env="PLANT_KEY")
    assert not any(KEY in f.read_text() for f in config.with_suffix(".replies").iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "m"], "no default"),
        (["--endpoint", "http://127.0.0.1/v1"], "needs a model"),
        (["--endpoint", "localhost:11434", "--model", "m"], "an address such as"),
        (["--endpoint", "http://me:hunter2@127.0.0.1/v1", "--model", "m"], "no password"),
    ],
)
def test_incomplete_settings(options, cause, config, documents, run):
    output = run("extract", config, *documents, *options, code=1).output
    assert cause in output and "hunter2" not in output


def test_a_figure_goes_to_the_vision_model_and_its_transcript_is_never_cited(config, tmp_path):
    write_pdf(tmp_path / "a.pdf")
    seen = "FCV-101.OP throttles FT-102 by hydraulic magic."
    with Loopback(lambda request: rig.compliant(request, description=seen)) as server:
        options = {"endpoint": server.url, "model": "m", "vision_model": "eye"}
        result = extract(config, [tmp_path / "a.pdf"], **options)
    figure, *rest = server.requests
    assert figure["model"] == "eye"
    assert figure["messages"][0]["content"][1]["image_url"]["url"].startswith("data:image/png")
    assert any(seen in request["messages"][0]["content"] for request in rest)
    assert all("magic" not in one.passage for one in result.invariants)


def test_embeddings_from_the_endpoint(ask):
    def reply(request):
        if "input" not in request:
            return rig.compliant(request)
        vectors = ([text.count(letter) for letter in "aeflnt1"] for text in request["input"])
        return 200, {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}

    with Loopback(reply) as server:
        assert ask(server, embedding_model="e").from_model
        assert server.requests[0]["model"] == "e"
        server.reply = lambda request: (200, {"data": []})
        failed = ask(server, embedding_model="other")
    assert failed.from_rules and "unusable" in failed.usage.stopped
