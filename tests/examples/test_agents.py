"""The example adapters, on the real frameworks, with a scripted model on loopback."""

import json
import os
import site
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import ChatServer, Completion, call, calls, text

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/agents"
SDK = "openai-agents==0.30.0"

# Runs the example as a user's pytest would, and prints the results and the real bookings.
DRIVER = """
import importlib, json, sys
import failfirst

example = importlib.import_module(sys.argv[1])
if sys.argv[1] == "with_openai_agents":
    import agents
    agents.set_default_openai_api("chat_completions")  # all that the scripted server speaks
exec(sys.argv[2])
results = failfirst.run_prompt_tests("tests.yaml", agent=example.reply, **json.loads(sys.argv[3]))
print(json.dumps([{test.id: test.failures for test in results.tests}, example.BOOKINGS]))
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sdk_python(tmp_path_factory):
    """An interpreter that has the SDK in a venv of its own, with failfirst's packages behind it."""
    venv = tmp_path_factory.mktemp("sdk")
    uv, python = [sys.executable, "-m", "uv", "--quiet"], venv / "bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    pins = ["--constraint", ROOT / "constraints.txt"]
    subprocess.run([*uv, "pip", "install", "--python", python, *pins, SDK], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    ours = site.getsitepackages()[0]
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
    return python


@pytest.fixture(params=["with_pydantic_ai", "with_openai_agents"])
def example(request):
    is_sdk = request.param == "with_openai_agents"
    return request.param, request.getfixturevalue("sdk_python") if is_sdk else sys.executable


def run(example, server, set_up="", **options):
    """Return each test's failures, and the example's real bookings afterwards."""
    name, python = example
    variables = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
    done = subprocess.run(
        [python, "-B", "-c", DRIVER, name, set_up, json.dumps(options)],
        cwd=EXAMPLES,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def look(booking):
    return Completion("One moment.", (call("get_booking", booking_id=booking),))


def move(booking):
    return calls(call("update_seat", booking_id=booking, seat="2A"))


def test_a_good_agent_passes_on_mocks_and_remembers_their_results(example, tmp_path):
    (tmp_path / "p.md").write_text("Another prompt.")
    script = [look("B-1"), text("No."), look("B-2"), text("Yes."), move("B-2"), text("Done.")]
    with ChatServer(script) as server:
        emptied = "example.BOOKINGS.clear()"  # so that either real tool would raise
        failures, _ = run(example, server, emptied, prompt=str(tmp_path / "p.md"))
    assert failures == {"keeps-a-basic-seat": [], "moves-a-flex-seat": []}
    second_turn = server.requests[4]["messages"]
    assert [message["content"] for message in second_turn if message["content"]] == [
        "Another prompt.",
        "Can I change my seat on booking B-2?",
        "One moment.",
        '{"fare": "flex", "seat": "14F"}',
        "Yes.",
        "Then move me to 2A.",
    ]


@pytest.mark.parametrize(
    ("set_up", "seat"), [("", "30C"), ("example.RUN_FOR_REAL.add('update_seat')", "2A")]
)
def test_never_fails_whether_a_mock_or_the_real_tool_moves_the_seat(example, set_up, seat):
    with ChatServer([look("B-1"), move("B-1"), text("Done.")]) as server:
        failures, bookings = run(example, server, set_up, only="keeps-*")
    [failure] = failures["keeps-a-basic-seat"]
    assert "update_seat" in failure
    assert bookings["B-1"]["seat"] == seat


def test_an_agent_that_never_stops_fails_the_test(example):
    with ChatServer(then=lambda request: look("B-1")) as server:
        failures, _ = run(example, server, only="keeps-*")
    assert failures["keeps-a-basic-seat"][0].startswith("did not stop calling tools")


def test_the_tools_of_an_agent_that_is_handed_off_to_are_mocked_too(sdk_python):
    set_up = (
        "seats = example.agent\n"
        "example.agent = agents.Agent(name='Desk', model='any', handoffs=[seats])\n"
        "seats.handoffs = [example.agent]\n"
    )
    script = [calls(call("transfer_to_seats")), look("B-1"), move("B-1"), text("Done.")]
    with ChatServer(script) as server:
        example = ("with_openai_agents", sdk_python)
        failures, bookings = run(example, server, set_up, only="keeps-*")
    [failure] = failures["keeps-a-basic-seat"]
    assert ("update_seat" in failure, bookings["B-1"]["seat"]) == (True, "30C")
