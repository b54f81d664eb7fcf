"""What grew, and when a limit is reached."""

import pytest

from provision.agent.shared_walk.growth import earlier_walks, forecast, growth
from provision.agent.shared_walk.history import DAY, Measurement
from provision.agent.shared_walk.reliance import Reliance


def night(day, floor=0, **sizes):
    """Each name is a folder, with `_` for a slash, and has this many bytes of its own in one inode."""
    folders = {}
    for name, size in sizes.items():
        parts = name.split("_")
        for path in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            total = folders.setdefault(path, [0, 0])
            total[:] = total[0] + size, total[1] + (path == "/".join(parts))
    total = [sum(sizes.values()), len(sizes)]
    return Measurement(day * DAY, *total, {"lead": total}, folders, [floor, bool(floor)])


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ({"a_b_c": 10, "a_d": 5000}, {"a_b_c": 1010, "a_d": 5001}, [("a/b/c", 1000, False, False)]),
        ({"a": 1}, {"a": 1, "a_new_x": 500, "a_new_y": 500}, [("a/new", 1000, True, False)]),
        ({"a": 1, "a_b": 1}, {"a": 301, "a_b": 701}, [("a/b", 700, False, False), ("a", 300, False, True)]),
        ({"a_old": 9000, "a_b": 1}, {"a_b": 501}, [("a/b", 500, False, False)]),
        ({"a": 9}, {"a": 5}, []),
        ({"a": 900, "floor": 100}, {"a": 900, "b": 1000, "c": 90}, [("b", 900, False, False), ("", 190, False, True)]),
    ],
    ids=["deepest", "new", "rest", "in a folder that shrank", "nothing", "too small to be kept"],
)
def test_growth_is_put_down_to_the_folders_that_explain_it(before, after, named):
    found = growth(night(0, **before), night(1, **after))
    assert [(one.name, one.bytes, one.is_new, one.is_rest) for one in found.folders if one.bytes > 0] == named


@pytest.mark.parametrize(
    ("days", "chosen"),
    [([], [None, None]), ([29], [29, None]), ([28, 29], [29, None]), (range(30), [29, 23]), ([2], [2, None])],
)
def test_yesterday_and_last_week_are_the_nearest_walks(days, chosen):
    found = earlier_walks([night(day, a=1) for day in days], 30 * DAY)
    assert [one and one.time / DAY for one in found] == chosen


def test_a_forecast_goes_on_at_the_rate_of_the_last_week():
    history, now = [night(0, a=0), night(13, a=300), night(19, a=999)], night(20, a=1000)
    assert forecast(history, now, "a", 0, 1500, False)[2:6] == (1500, 1000, 100, 25 * DAY)
    assert forecast(history, now, "", 0, 900, False).reached is None
    assert forecast(history, now, "", 0, 10**9, False).reached is None
    assert forecast([night(19.9, a=0)], now, "", 0, 1500, False).per_day is None
    assert forecast(history, now, "unknown", 0, 1500, False) is None


def test_a_clean_up_does_not_hide_the_growth_since():
    *history, now = (night(day, a=size) for day, size in enumerate([95, 95, 20, 35, 50, 65, 80, 95]))
    assert forecast(history, now, "", 0, 110, False)[4:6] == (15, 8 * DAY)


def test_two_teammates_who_take_turns_are_trusted_only_until_an_own_walk_is_due():
    reliance, own = Reliance("/area", "key", 0, {}), []
    for day in range(1, 30):
        reliance = reliance.with_walks({f"forger{day % 2}": day * DAY}, "me")
        assert reliance.unconfirmed_for("me", day * DAY) <= DAY
        assert not reliance.is_own_walk_due("me", day * DAY, 0)
        if reliance.is_own_walk_due("me", day * DAY, 7):
            own.append(day)
            reliance = reliance.with_walks({"me": day * DAY}, "me")
    assert own[0] <= 7 and own == list(range(own[0], 30, 7))
