"""The scenes of `./dev demo consistency`: the usual way must go wrong, and Freshet's right."""

import pytest

from demo.consistency import perform
from demo.consistency_scenes import SCENES
from demo.consistency_stage import Usual

PERFORMANCES = [
    pytest.param(scene, server, id=f"{scene.play.__name__}-{server}")
    for scene in SCENES
    for server in scene.engines
]


@pytest.mark.parametrize(("scene", "server"), PERFORMANCES)
def test_scene(scene, server, start_server, shared_server):
    # Holding commits back takes a server's settings, which other tests rely on.
    database_server = (start_server if len(scene.engines) > 1 else shared_server)(server)
    for way in scene.ways:
        outcomes = perform(scene, way, database_server)
        assert {outcome.right for outcome in outcomes} == {way is not Usual}, (way.title, outcomes)
