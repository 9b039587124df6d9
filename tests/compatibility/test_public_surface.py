import pytest

from .surface import PARTS


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_only_grows(released, warm_workers, part):
    promised = released.release.frozen("surface")[part]
    today = PARTS[part](released)
    assert promised["offers"]
    assert sorted(set(promised["offers"]) - today.offers) == []
    newly_required = [
        f"{owner}: {name}"
        for owner, names in promised["requires"].items()
        for name in today.requires.get(owner, ())
        if name not in names
    ]
    assert newly_required == []
