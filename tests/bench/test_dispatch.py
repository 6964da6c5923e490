"""Retries and the shared cap, with workers that only reply."""

import time

import pytest

from failfirst.bench import dispatch
from failfirst.bench.executor import WorkerLost
from failfirst.bench.folder import TaskFolder
from failfirst.bench.messages import REQUEST, Fault, Response, Spent, WriteTest
from failfirst.bench.spending_cap import CapReached, SpendingCap
from failfirst.bench.task import Task
from failfirst.runs.events import discard
from failfirst.runs.record import Spend
from failfirst.workspace.parallel import in_parallel

WRITE = WriteTest(task=Task(instance_id="a", problem_statement="x"), settings={})


class Workers:
    def __init__(self, work):
        self.work, self.requests = work, 0

    def replies(self, request):
        self.requests += 1
        for reply in self.work(REQUEST.validate_json(request)):
            if isinstance(reply, Exception):
                raise reply
            yield reply.model_dump_json().encode()


@pytest.mark.parametrize(
    ("ending", "requests"),
    [
        (Response(), 1),
        (Response(fault=Fault(source="input", text="x")), 1),
        (Response(fault=Fault(source="model", text="x")), 3),
        (Response(fault=Fault(source="machine", text="x")), 3),
        (WorkerLost("x"), 3),
    ],
)
def test_retries_only_the_infrastructure_and_pays_for_each_try(
    ending, requests, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch.time, "sleep", lambda _: None)
    workers, totals = Workers(lambda _: [Spent(spend=Spend(steps=1, cost=1)), ending]), []
    cap = SpendingCap(None, Spend(), lambda _, **total: totals.append(total["cost"]))
    dispatch.Dispatcher(workers, cap, 5, 2, discard).send(WRITE, TaskFolder(tmp_path, "a"))
    assert workers.requests == totals[-1] == requests


def test_workers_that_spend_all_they_may_stay_under_the_cap(tmp_path):
    def spend_it_all(request):
        time.sleep(0.02)  # so that the others ask before anything is charged
        return [Spent(spend=Spend(steps=1, cost=request.settings["max_cost"])), Response()]

    def take():
        try:
            return dispatcher.send(WRITE, TaskFolder(tmp_path, "a"))
        except CapReached:
            return None

    totals = []
    cap = SpendingCap(10, Spend(steps=1, cost=1), lambda _, **total: totals.append(total["cost"]))
    dispatcher = dispatch.Dispatcher(Workers(spend_it_all), cap, 2, 0, discard)
    delivered = in_parallel([take] * 12, 8)
    assert totals == [3, 5, 7, 9, 10]
    assert delivered.count(None) == 7
