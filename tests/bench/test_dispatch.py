"""Retries and the shared cap, with workers that only reply."""

import time

import pytest

from failfirst.bench import dispatch
from failfirst.bench.executor import WorkerLost
from failfirst.bench.folder import TaskFolder
from failfirst.bench.orders import ORDER, Delivery, Fault, Spent, WriteTest
from failfirst.bench.purse import CapReached, Purse
from failfirst.bench.task import Task
from failfirst.runs.events import discard
from failfirst.runs.record import Spend
from failfirst.workspace.parallel import in_parallel

WRITE = WriteTest(task=Task(instance_id="a", problem_statement="x"), settings={})


class Workers:
    def __init__(self, work):
        self.work, self.orders = work, 0

    def replies(self, order):
        self.orders += 1
        for reply in self.work(ORDER.validate_json(order)):
            if isinstance(reply, Exception):
                raise reply
            yield reply.model_dump_json().encode()


@pytest.mark.parametrize(
    ("ending", "orders"),
    [
        (Delivery(), 1),
        (Delivery(fault=Fault(source="input", text="x")), 1),
        (Delivery(fault=Fault(source="model", text="x")), 3),
        (Delivery(fault=Fault(source="machine", text="x")), 3),
        (WorkerLost("x"), 3),
    ],
)
def test_retries_only_the_infrastructure_and_pays_for_each_try(
    ending, orders, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch.time, "sleep", lambda _: None)
    workers, totals = Workers(lambda _: [Spent(spend=Spend(steps=1, cost=1)), ending]), []
    purse = Purse(None, Spend(), lambda _, **total: totals.append(total["cost"]))
    dispatch.Dispatcher(workers, purse, 5, 2, discard).deliver(WRITE, TaskFolder(tmp_path, "a"))
    assert workers.orders == totals[-1] == orders


def test_workers_that_spend_all_they_may_stay_under_the_cap(tmp_path):
    def spend_it_all(order):
        time.sleep(0.02)  # so that the others ask before anything is charged
        return [Spent(spend=Spend(steps=1, cost=order.settings["max_cost"])), Delivery()]

    def take():
        try:
            return dispatcher.deliver(WRITE, TaskFolder(tmp_path, "a"))
        except CapReached:
            return None

    totals = []
    purse = Purse(10, Spend(steps=1, cost=1), lambda _, **total: totals.append(total["cost"]))
    dispatcher = dispatch.Dispatcher(Workers(spend_it_all), purse, 2, 0, discard)
    delivered = in_parallel([take] * 12, 8)
    assert totals == [3, 5, 7, 9, 10]
    assert delivered.count(None) == 7
