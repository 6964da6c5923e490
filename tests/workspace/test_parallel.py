import time

from failfirst.workspace import parallel


def test_a_cancelled_background_task_has_cleaned_up_when_its_block_ends(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_TO_STOP", 0)
    cleaned = []

    def task():
        try:
            while True:
                parallel.check_cancelled()
                time.sleep(0.01)
        finally:
            time.sleep(0.05)
            cleaned.append(True)

    with parallel.in_background(task):
        pass
    assert cleaned
