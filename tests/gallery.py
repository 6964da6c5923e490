"""A run of every kind, for the tests of `show`. Models are scripted."""

import contextlib
import hashlib
import io
import json
import re
import shutil
from pathlib import Path

import desk
from chat_server import ChatServer, call, calls
from reviews import review_run

from failfirst.bench.metrics import measure
from failfirst.cli.app import run
from failfirst.errors import ModelError
from failfirst.prompt.spec.loading import load_spec
from failfirst.runs.bench_record import Bench, FixScore, TaskResult, TaskUsage, TestScore
from failfirst.runs.check_record import Change, ChangedTest, Trouble
from failfirst.runs.folder import RunFolder, as_json, read_run
from failfirst.runs.record import Candidate, CandidateSelection, Dispute
from failfirst.runs.statistics import estimate_amount, estimate_share
from failfirst.runs.train_record import Rollout, Step, Training

TESTS = Path(__file__).parent
STORED = {
    "repro": TESTS / "runs/format-1",
    "fix": TESTS / "runs/format-1-fix",
    "prompt compile": TESTS / "prompt/format-1",
}
PROMPT_KINDS = ["prompt tests", "prompt run", "prompt mutate", "prompt evolve"]
WRITTEN_KINDS = ["check", "bench fix", "train tasks", "train sft", "train rl", "train eval"]
KINDS = [*STORED, *PROMPT_KINDS, *WRITTEN_KINDS, "review", "fix, troubled"]
HOSTILE = (
    "\"'></title></style></pre><script>document.title='run'</script><img src=x onerror=alert(1)>"
    f"<a href=evil>`<b id=evil>`</a>{{{{ 7 * 7 }}}}\u202e\x1b[2J<!--{'W' * 300}"
)
_OUR_FIELDS = {"command", "status", "started", "verdict", "evidence", "oracle", "method", "files"}
_OUR_FIELDS |= {"role", "subjects", "change", "outcome", "kind"}
_PACK = """\
mutations:
  - id: VOUCHER
    intent: Hand out vouchers.
    activation_probe:
      user_turns: [Pay K-2 back.]
      mocks: {}
      expect_violation: {text: {contains_any: [voucher]}}
"""


def make_gallery(folder):
    """Each kind's folder."""
    made = {kind: folder / re.sub(",? ", "-", kind) for kind in KINDS}
    _prompt_runs(folder)
    _check(made["check"])
    review_run(made["review"])
    _troubled_fix(made["fix, troubled"])
    bench_run(made["bench fix"], resolved=range(5))
    for kind, training in _trainings().items():
        with RunFolder(made[kind], kind, "") as each:
            each.record.train, each.record.model = training, training.role and "tiny"
            each.record.status = "finished"
    return made | STORED


def shown(*arguments):
    """The exit code and stdout."""
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        code = run(list(map(str, arguments)))
    return code, out.buffer.getvalue().decode()


@contextlib.contextmanager
def edited(source, copy):
    """The record of a copy of a run. It is saved afterwards."""
    record = read_run(shutil.copytree(source, copy))
    yield record
    (copy / "run.json").write_text(as_json(record))


def ended_by(error, source, copy):
    """A copy of a run, as that error would have left it."""
    record = read_run(shutil.copytree(source, copy))
    with contextlib.suppress(ModelError, KeyboardInterrupt):
        with RunFolder(copy, record.command, "", resumed=record):
            raise error
    return copy


def with_hostile_text(source, copy):
    """A copy in which all that a stranger could have written ends in `HOSTILE`. No seal holds."""

    def spoiled(value, key=""):
        if key in _OUR_FIELDS or (key == "source" and value in ("yours", "derived", "model")):
            return value
        if isinstance(value, dict):
            free = {HOSTILE: 1} if key in ("counts", "recipe", "settings") else {}
            return {name: spoiled(each, name) for name, each in value.items()} | free
        if isinstance(value, list):
            return list(map(spoiled, value))
        return value + HOSTILE if isinstance(value, str) else value

    shutil.copytree(source, copy)
    record = spoiled(json.loads((copy / "run.json").read_text()))
    if record.get("prompt"):
        spec = load_spec(STORED["prompt compile"] / "spec.yaml").model_dump(exclude_unset=True)
        spec["policies"][0]["text"] = spec["decision_tree"][0]["description"] = HOSTILE
        (copy / "spec.json").write_text(json.dumps(spec).replace("END_ASK", "<b id=evil>"))
        record["files"].append("spec.json")
    (copy / "run.json").write_text(json.dumps(record | {"notes": [HOSTILE]}))
    (copy / "events.jsonl").write_text(
        "".join(
            json.dumps(
                {"kind": kind, "seconds": 1} | dict.fromkeys(("name", "by", "reason"), HOSTILE)
            )
            + "\n"
            for kind in ("phase", "tool", "rejected")
        )
    )
    for file in (*copy.glob("*.patch"), *copy.glob("*.diff"), *copy.glob("*.md")):
        file.write_text(f"{file.read_text()}+++ b/{HOSTILE}\n@@ -0,0 +1 @@ {HOSTILE}\n+{HOSTILE}\n")
    return read_run(copy)


def bench_run(out, resolved, tasks=12):
    results = [
        TaskResult(
            instance_id=f"stats__task-{n}",
            repeat=1,
            status="scored",
            test=TestScore(applies=n % 6 != 5, success=n < 8, base_to_gold=n < 8, coverage=n / 20),
            round_0=FixScore(applies=True, resolved=n in resolved and n % 2 == 0),
            fix=FixScore(applies=True, resolved=n in resolved),
            verdict="proven" if n in resolved or n == 5 else "not_fixed",
            usage=TaskUsage(tokens=900 * n + 50 * len(resolved), cost=n / 100, seconds=n + 3),
        )
        for n in range(tasks)
    ]
    with RunFolder(out, "bench fix", "") as each:
        bench = each.record.bench = Bench(
            instances="bugs.jsonl",
            plan="p",
            subjects=["tests", "fixes"],
            settings={"rounds": 5, "base_url": "http://me:hunter2@localhost/v1"},
            repeats={result.instance_id: 1 for result in results},
            results=results,
        )
        bench.metrics, each.record.status = measure(bench), "finished"
    return out


def _check(out):
    """The stored run of `fix`, as if `check` had judged its patch."""
    shutil.copytree(STORED["fix"], out)
    patch = (out / "fix.patch").rename(out / "checked.patch").read_bytes()
    record = json.loads((out / "run.json").read_text())
    record |= {"command": "check", "repair": None, "fix_patch": None}
    record["files"] = ["test.patch", "checked.patch"]
    record["checked_sha256"] = hashlib.sha256(patch).hexdigest()
    (out / "run.json").write_text(json.dumps(record))


def _troubled_fix(out):
    """With the parts that an easy run lacks."""
    with edited(STORED["fix"], out) as record:
        record.status, record.verdict, record.reason = "not_proven", "regression", "One broke."
        chosen = Candidate(source="the report", patch="c.patch", passes=[True, False], coverage=1)
        rows = [Candidate(source="a summary", reason="It gave up."), chosen]
        record.selection = CandidateSelection(
            candidates=rows, surrogates=["1.patch", "2.patch"], chosen=1
        )
        record.repair.dispute = Dispute(
            quote="q", argument="Too strict.", test=record.test, outcome="upheld", ruling="Fair."
        )
        record.repair.kept_original, grounds = "It was right.", record.check
        grounds.existing.broken = [Trouble(test="test_old", detail="fails with KeyError")]
        grounds.existing.changed = [ChangedTest(test="test_was", change="rewritten", diff="- 1")]
        grounds.existing.failing_before, grounds.not_run = ["test_red"], ["test_far"]
        grounds.strength.survivors = [
            Change(file=grounds.source_files[0], line=1394, text="a to b")
        ]


def _trainings():
    rewards = [-0.5, -0.4, None, -0.1, 0.2, 0.1, 0.45]
    rollouts = [
        Rollout(instance_id="a-1", group="a", reward=1, turns=3, valid=True, right=True),
        Rollout(instance_id="a-2", group="a", reward=0, turns=4, valid=True),
        Rollout(instance_id="b-1", group="b", reward=-1, turns=9, reason="It never submitted."),
    ]
    steps = [
        Step(number=n, loss=0, aborted=8)
        if reward is None
        else Step(number=n, loss=0, reward=reward, valid=n / 8, right=n / 16, groups_kept=2)
        for n, reward in enumerate(rewards, 1)
    ]
    trained = {"role": "tester", "recipe": {"seed": 0}, "checkpoint": "model"}
    metrics = {"valid": estimate_share([1, 1, 0]), "right": estimate_share([1, 0, 0])}
    return {
        "train tasks": Training(counts={"train.jsonl": 40, "test.jsonl": 10, "groups": 9}),
        "train sft": Training(**trained, steps=[Step(number=n, loss=2 / n) for n in range(1, 41)]),
        "train rl": Training(**trained, steps=steps, counts={"tasks": 40}),
        "train eval": Training(
            role="tester",
            rollouts=rollouts,
            metrics=metrics | {"reward": estimate_amount([1, 0, -1])},
        ),
    }


def _author(request):
    if "plant" in [tool["function"]["name"] for tool in request["tools"]]:
        return calls(call("plant", edits=[{"old": "", "new": "Offer a voucher."}]))
    return desk.compiler(request)


def _prompt_runs(folder):
    files = {
        "v1.yaml": desk.V1,
        "v2.yaml": desk.V2,
        "own.yaml": desk.TESTS,
        "good.md": desk.GOOD,
        "lax.md": desk.GOOD.replace(desk.DECLINES, ""),
        "mutations.yaml": _PACK,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    with contextlib.chdir(folder), ChatServer(then=_author) as server:
        agent, author = " ".join(desk.AGENT), " ".join(desk.served(server))
        for line, code in {
            "tests v1.yaml --tests own.yaml": 0,
            f"run v1.yaml --tests prompt-tests --prompt lax.md --against-prompt good.md {agent}": 1,
            f"mutate v1.yaml --tests prompt-tests --prompt good.md {agent} {author}": 1,
            "evolve v2.yaml --old-spec v1.yaml --old-tests prompt-tests --prompt good.md "
            f"{agent} {author}": 0,
        }.items():
            assert shown("prompt", *line.split(), "--out", f"prompt-{line.split()[0]}")[0] == code
