"""`train eval` from end to end: the model alone, scored as in training."""

from collections.abc import Callable, Sequence
from itertools import count

from failfirst.bench.instances import Instance
from failfirst.errors import SetupError
from failfirst.runs.events import Emit
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import RunRecord
from failfirst.runs.statistics import estimate_amount, estimate_share
from failfirst.runs.train_record import Rollout, Training
from failfirst.train.course import Course, training
from failfirst.train.play.arena import Venue
from failfirst.train.play.rollouts import Players, Served, Speaker
from failfirst.train.tasks.split import group_of


def run_eval(course: Course, instances: Sequence[Instance], venue: Venue, emit: Emit) -> RunRecord:
    speaker, seen = _speaker(course, venue.settings.base_url)
    with course.run("train eval", [instances, venue.deciding], emit) as run:
        state, size = training(run), course.recipe.generate_together
        if known := sum(group_of(each.task) in seen for each in instances):
            text = f"{known} of these tasks are of a function or repository that it was trained on."
            run.emit("note", text=text)
        state.rollouts = [each for each in state.rollouts if each.reward is not None]
        done = {each.instance_id for each in state.rollouts}
        left = [each for each in instances if each.id not in done]
        tell = _teller(run, len(done), len(instances))
        for start in range(0, len(left), size):
            state.counts["batches"] = state.counts.get("batches", 0) + 1
            folder = run.path / "rollouts" / str(state.counts["batches"])
            played = Players(course.role, venue, speaker(), tell).play(left[start:][:size], folder)
            state.rollouts += played
            _measure(state, len(instances))
            run.save()
            if all(each.reward is None for each in played):
                break
        if aborted := [each for each in state.rollouts if each.reward is None]:
            raise SetupError(
                f"The infrastructure failed on {len(aborted)} of the tasks. {aborted[0].reason}",
                "Mend the cause, and add --resume to try only those again.",
            )
    return run.record


def _speaker(course: Course, base_url: str | None) -> tuple[Callable[[], Speaker], frozenset[str]]:
    """With the groups that the model has seen. No folder or Hub name has a provider's colon."""
    if base_url or ":" in course.model:
        from failfirst.agents.model import connect

        served = Served(connect(course.model, base_url), course.recipe)
        return lambda: served, frozenset()
    from failfirst.train.learning.policy import Policy
    from failfirst.train.learning.sampling import sampler_for_use
    from failfirst.train.learning.weights import Weights

    weights = Weights.load(course.model)
    sample = sampler_for_use(weights, course.recipe)
    return lambda: Policy(weights, course.recipe, sample), weights.seen


def _teller(run: RunFolder, done: int, total: int) -> Callable[[Rollout], None]:
    counter = count(done + 1)
    run.emit("progress", name="tasks", done=done, total=total)
    return lambda _: run.emit("progress", name="tasks", done=next(counter), total=total)


def _measure(state: Training, tasks: int) -> None:
    """A task that was aborted, or not reached, is a miss. It has no reward."""
    missing = [0.0] * (tasks - len(state.rollouts))
    state.counts["tasks"] = tasks
    state.metrics = {
        "valid": estimate_share([*(float(each.valid) for each in state.rollouts), *missing]),
        "right": estimate_share([*(float(each.right) for each in state.rollouts), *missing]),
    }
    if rewards := [each.reward for each in state.rollouts if each.reward is not None]:
        state.metrics["reward"] = estimate_amount(rewards)
