import os
import subprocess
import sys
import threading

from huggingface_hub import hf_hub_download

from tests.support.matching import known, shop
from tests.support.servers import free_port, until
from trunkline.matching.matcher import DEFAULT_EMBEDDINGS, Matcher

PREPARE = "asyncio.run(matcher.prepare()); print(matcher.mode, matcher.notice)"


def python(code, **environment):
    start = "import asyncio, sys; from trunkline.matching.matcher import Matcher; matcher = Matcher()\n"
    done = subprocess.run(
        [sys.executable, "-c", start + code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_nothing_heavy_loads_before_it_is_needed():
    heavy = "{'numpy', 'onnxruntime', 'tokenizers', 'huggingface_hub'}"
    assert python(f"matcher.index([]); print({heavy} & set(sys.modules))") == "set()\n"


def test_a_cached_model_needs_no_network(matcher):
    assert python(PREPARE, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}") == "semantic None\n"


def test_without_a_network_matching_is_lexical_and_says_so(tmp_path):
    said = python(PREPARE, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}", HF_HUB_CACHE=str(tmp_path))
    assert said.startswith(f"lexical The embedding model {DEFAULT_EMBEDDINGS} could not be loaded")


def test_a_stalled_download_does_not_keep_the_process_alive(tmp_path):
    code = """
import os, socket, trunkline.matching.encoder as encoder
encoder.REACH_SECONDS = 999
silent = socket.create_server(("127.0.0.1", 0))
os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
matcher.start()
download = silent.accept()
print(matcher.mode)
"""
    assert (
        python(code, HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=f"http://127.0.0.1:{free_port()}") == "lexical\n"
    )


async def test_a_model_can_come_from_a_folder(matcher, tmp_path):
    for file, name in [("tokenizer.json", "tokenizer.json"), ("onnx/model_quantized.onnx", "model.onnx")]:
        (tmp_path / name).symlink_to(hf_hub_download(DEFAULT_EMBEDDINGS, file, local_files_only=True))
    own = Matcher(str(tmp_path))

    await own.prepare()

    assert (own.mode, own.notice) == ("semantic", None)


async def test_a_broken_model_leaves_matching_working(tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("broken")
    broken = Matcher(str(tmp_path))

    await broken.prepare()

    assert broken.mode == "lexical"
    assert str(tmp_path) in broken.notice
    assert (await broken.index(shop()).rank("Where is my order?"))[0].item.name == "orders"


async def test_adding_an_agent_embeds_only_that_agent(matcher, monkeypatch):
    agents = [known(f"desk{n}", (f"desk {n}", "Books a desk.")) for n in range(80)]
    await matcher.index(agents).rank("A desk")
    texts = record_tokenized(matcher, monkeypatch)

    await matcher.index([*agents, known("lockers", ("lockers", "Rents a locker."))]).rank("One locker")

    assert texts == ["lockers: Rents a locker.", "One locker"]


async def test_no_turn_waits_for_a_large_fleet_to_be_embedded(matcher, monkeypatch):
    hurried, go_on = Matcher(), threading.Event()
    hurried.start()
    record_tokenized(matcher, monkeypatch, go_on)
    index = hurried.index([*shop(), *(known(f"room{n}", (f"room {n}", "Books a room.")) for n in range(60))])

    try:
        assert (await index.rank("Cancel my last order"))[0].item.name == "orders"
        assert await index.certain("Cancel my last order") is None
    finally:
        go_on.set()

    await until(lambda: index.certain("Cancel my last order"))


def record_tokenized(matcher, monkeypatch, gate=None):
    texts, real = [], matcher.encoder._tokenizer

    class Recording:
        def encode(self, text):
            texts.append(text)
            assert gate is None or gate.wait(60)
            return real.encode(text)

    monkeypatch.setattr(matcher.encoder, "_tokenizer", Recording())
    return texts


def test_the_model_may_load_while_the_first_message_imports_numpy(matcher):
    code = """
import threading, time
from trunkline.core.cards import Skill

class Shipping:
    skills = [Skill("Track parcels")]

def load_the_model_meanwhile(event, arguments):
    if event == "import" and arguments[0] == "numpy.version" and not started.is_set():
        started.set()
        matcher.start()
        while not any(name.startswith("onnxruntime") for name in list(sys.modules)) and next(tries, 0):
            time.sleep(0.02)
        time.sleep(0.3)

started, tries, shipping = threading.Event(), iter(range(50, 0, -1)), Shipping()
import huggingface_hub.file_download
sys.addaudithook(load_the_model_meanwhile)
print(asyncio.run(matcher.index([shipping]).shortlist("parcels", 1)) == [shipping], started.is_set())
"""
    assert python(code + PREPARE) == "True True\nsemantic None\n"
