import pytest

from .surface import PARTS

# Each has its upgrade step in the changelog.
BROKEN_ON_PURPOSE = {"suite.agent.drop_thinking defaults to false"}


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_only_grows(released, warm_workers, part):
    promised = released.release.frozen("surface")[part]
    today = PARTS[part](released)
    assert promised["offers"]
    assert sorted(set(promised["offers"]) - today.offers - BROKEN_ON_PURPOSE) == []
    newly_required = [
        f"{owner}: {name}"
        for owner, names in promised["requires"].items()
        for name in today.requires.get(owner, ())
        if name not in names
    ]
    assert newly_required == []
