"""The pacer, on a clock that the test moves."""

import pytest

from failfirst.languages.python.running.probe.behaviour import pacing

TRIALS, ESTIMATE = 1000, 0.01


def made_trials(monkeypatch, seconds, real_seconds_of_a_trial, places=200):
    """Return the ranks of the trials that are made, and the time that they take."""
    now = [0.0]
    monkeypatch.setattr(pacing, "clock", lambda: now[0])
    by_place = {
        str(place): [
            # Multiplying by 77 scatters the good places among the others.
            {
                "estimate": ESTIMATE,
                "limit": 9,
                "rank": (turn * places + place * 77 % places) / TRIALS,
            }
            for turn in range(TRIALS // places)
        ]
        for place in range(places)
    }
    pacer, ranks = pacing.Pacer(by_place, seconds), []
    for trials in by_place.values():
        for trial in pacer.paced(trials):
            now[0] += real_seconds_of_a_trial
            ranks.append(trial["rank"])
    return ranks, now[0]


@pytest.mark.parametrize("places", [1, 200])
@pytest.mark.parametrize("slower", [2, 5, 20])
def test_on_a_slow_machine_the_best_trials_fill_the_time(monkeypatch, slower, places):
    ranks, taken = made_trials(monkeypatch, 10, slower * ESTIMATE, places)
    assert 9 < taken < 10.5
    assert sorted(ranks)[len(ranks) * 3 // 4] < 1 / slower


@pytest.mark.parametrize("seconds", [None, 11])
def test_every_trial_is_made_if_there_is_time(monkeypatch, seconds):
    ranks, _ = made_trials(monkeypatch, seconds, ESTIMATE)
    assert len(ranks) == TRIALS
