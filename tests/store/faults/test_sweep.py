"""A kill or a failing disk at each step. FAULTS=all tries every fault at every step."""

import pytest
from store.faults.injection import ERRORS
from store.faults.scenes import SCENES
from store.faults.sweep import EXHAUSTIVE


@pytest.mark.parametrize("scene", SCENES)
def test_every_step_leaves_the_old_state_or_the_new(sweep, scene):
    quick = "errors" if scene in ("over-hand-edit", "move") else "kill"
    faults = ["kill", *ERRORS] if EXHAUSTIVE else [quick]
    counts = sweep(scene, *faults)
    print(scene, counts)
    for fault in faults:
        # The sweep reached both sides of the swap.
        assert counts[fault]["new"] > 0
        assert (counts[fault]["old"] > 0) == (scene != "recovery")
