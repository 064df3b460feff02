import gc

from tests.remote.wire import DONE, chunk, scripted, stream
from tests.support.model_server import model_server
from trunkline import Hub


def unreachable_types():
    """The names of our own types among the objects that only the collector could free."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        gc.collect()
        return {type(each).__name__ for each in gc.garbage if type(each).__module__.startswith("trunkline")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


async def test_a_turn_through_a_model_and_an_agent_leaves_no_reference_cycle():
    steps = [[("ask_scripted", {"request": "Any coats?", "final": False})], "We have three."] * 3
    replies = [stream(chunk("Three."), DONE) for _ in range(3)]
    with model_server(steps) as server:
        async with scripted(*replies) as agent, Hub({"model": server.settings}, agents=[agent]) as hub:
            await hub.ask("Any coats?")
            gc.collect()
            gc.disable()
            try:
                turns = [await hub.ask("Any coats?") for _ in range(2)]
                left = unreachable_types()
            finally:
                gc.enable()

    assert [(turn.reply, turn.calls[0].outcome) for turn in turns] == [("We have three.", "completed")] * 2
    assert left == set()
