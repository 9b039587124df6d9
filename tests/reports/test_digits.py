"""A figure beside a limit has enough digits to be true."""

import pytest

from giteval.reports.words import findings
from giteval.wording import beside
from support.server import verdict


@pytest.mark.parametrize(
    ("value", "limit", "shown"),
    [
        (0.2963, 0.3, "0.296"),
        (0.29999, 0.3, "0.29999"),
        (0.1 + 0.2, 0.3, "0.30"),
        (0.3004, 0.3, "0.3004"),
        (0.5, 0.3, "0.50"),
    ],
)
def test_a_figure_stays_on_its_side(value, limit, shown):
    assert beside(value, limit) == shown


def test_scores_and_amounts_near_their_limits(project, server):
    server.script = lambda request: verdict(0.549)
    criteria = [{"judge": "Good."}, {"check": "max_latency", "value": 2}, {"check": "max_cost", "value": 0.1}]
    project.recorded(
        {"a": [{"answer": "x", "latency": 2.0004, "cost": 0.100001}]}, criteria=criteria, judge=server.judge()
    )
    assert {"2.0004 s is over 2 s", "$0.100001 is over $0.1"} < {
        found["reason"] for found in project.records("judgment")
    }
    assert "fail 0.549" in project.cli("review", "latest").out


def test_no_p_is_zero(project):
    project.recorded(dict.fromkeys("abcdefgh", ["yes"] * 10))
    project.json("baseline", "set", "latest", "--reason", "first")
    project.recorded(dict.fromkeys("abcdefgh", ["no"] * 10))
    assert "(p < 1e-30)" in project.cli("gate", "latest").out


def test_only_all_is_a_hundred_percent_beside_a_floor():
    said = [findings._against_floor(rate, floor) for rate, floor in ((0.9997, 0.9), (0.9997, 0.9995), (0.89996, 0.9))]
    assert said == ["99.97%", "99.97%", "89.996%"]
