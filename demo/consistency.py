"""./dev demo consistency"""

import inspect
import sys
import textwrap
from contextlib import ExitStack
from functools import cache

import harness
from demo.consistency_scenes import SCENES, Outcome, Scene
from demo.consistency_stage import Stage, Usual, Way
from harness import DatabaseServer, Freshet


def perform(scene: Scene, way: type[Way], server: DatabaseServer) -> list[Outcome]:
    """Plays the scene with a database, a Redis and a Freshet of its own."""
    with ExitStack() as stack:
        database = server.create_database()
        stack.callback(database.drop)
        redis = stack.enter_context(harness.redis_server())
        freshet = stack.enter_context(Freshet(source=database.url, redis=redis.url))
        stage = Stage(database, redis, freshet, stack)
        return list(scene.play(stage, way(stage)))


def show(scene: Scene, server: DatabaseServer) -> bool:
    """Whether each of Freshet's ways went right."""
    held = True
    for way in scene.ways:
        for line, outcome in enumerate(perform(scene, way, server)):
            verdict = "right" if outcome.right else "WRONG"
            print(f"   {'' if line else way.title:24} {verdict}  {outcome.story}", flush=True)
            held &= outcome.right or way is Usual
    return held


def run() -> None:
    held = True
    with ExitStack() as stack:
        start = cache(lambda engine: stack.enter_context(harness.database_server(engine)))
        for number, scene in enumerate(SCENES, 1):
            plot = " ".join((inspect.getdoc(scene.play) or "").split())
            print(f"\n{number}. {scene.title}\n{textwrap.indent(textwrap.fill(plot, 96), '   ')}\n")
            for engine in scene.engines:
                try:
                    server = start(engine)
                except harness.ServerUnavailableError:
                    print(f"   {engine} is not installed; ./dev setup adds it")
                    continue
                if len(scene.engines) > 1:
                    print(f"   on {engine}:")
                held &= show(scene, server)
    if not held:
        sys.exit("\nFreshet went wrong. That is a bug: please report it with this output.")
