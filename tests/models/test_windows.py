"""Finding a model's window, and fitting requests in any script to it."""

import pytest

from tests.models.asking import QUESTION, ask, asking, called_by_the_hub, failure_of
from tests.support.model_server import model_server
from tests.support.strict_models import strict_server
from trunkline import Hub, tool
from trunkline.models.base import Message, ToolCall
from trunkline.models.tokens import estimate_tokens

CHINESE = "请问我上周订购的冬季外套什么时候能够送到" * 250
LOADED = {"models": [{"name": "test-model:latest", "context_length": 32768}]}
TRAINED = {"model_info": {"llama.context_length": 131072}}


def listed(**fields):
    return {"/v1/models": {"data": [{"id": "test-model", **fields}]}}


def chinese_in(body):
    return sum(not character.isascii() for character in str(body["messages"]))


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        (
            "请问我上周订购的冬季外套什么时候能够送到?如果库存不足,请帮我取消订单并且退款到原来的银行卡。",
            55,
        ),
        ("지난주에 주문한 겨울 코트는 언제 도착하나요? 재고가 없으면 주문을 취소하고 환불해 주세요.", 49),
        ("पिछले हफ्ते मैंने जो सर्दियों का कोट मंगाया था वह कब आएगा? अगर वह उपलब्ध नहीं है तो ऑर्डर रद्द कर दीजिए।", 108),
        ("😀🎉🧥📦🚚👍🏽❤️", 23),
    ],
)
def test_the_estimate_is_near_what_the_cl100k_tokenizer_counts(text, counted):
    assert counted * 0.55 < estimate_tokens(text) < counted * 1.3


@pytest.mark.parametrize(
    ("provider", "pages", "window"),
    [
        ("vllm", listed(max_model_len=8192), 8192),
        (None, listed(max_model_len=8192), 8192),
        ("openai", listed(max_model_len=8192), 8192),
        (None, listed(owned_by="llamacpp", meta={"n_ctx": 2048, "n_ctx_train": 8192}), 2048),
        ("llamacpp", {"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        ("ollama", {"/api/ps": LOADED, "/api/show": TRAINED}, 32768),
        (None, listed(owned_by="library") | {"/api/ps": LOADED}, 32768),
        ("ollama", {"/api/show": TRAINED | {"parameters": "top_k   20\nnum_ctx   16384"}}, 16384),
        ("ollama", {"/api/show": TRAINED | {"parameters": "num_ctx   1.024e+06"}}, 1_024_000),
        ("ollama", {"/api/ps": {"models": [{"name": "Test-Model:latest", "context_length": 8192}]}}, 8192),
        ("ollama", {"/api/show": TRAINED}, 4096),
        (None, listed(max_model_len="many"), None),
        (None, {"/v1/models": ["odd"]}, None),
    ],
)
async def test_a_server_is_asked_for_its_window(provider, pages, window):
    with model_server(["Three."]) as server:
        server.pages = pages
        async with asking(server.settings | ({"provider": provider} if provider else {})) as ask_model:
            await ask_model.model.prepare()
            await ask_model()

    assert ask_model.model.window == window


async def test_ollama_is_asked_until_it_has_loaded_the_model_and_then_left_alone():
    with model_server(lambda _: "Three.") as server:
        async with asking(server.settings | {"provider": "ollama"}) as ask_model:
            await ask_model()
            server.pages = {"/api/ps": LOADED}
            await ask_model()
            await ask_model.model.prepare()
            server.other_paths.clear()
            await ask_model()

    assert (ask_model.model.window, server.other_paths) == (32768, [])


async def test_a_configured_window_is_not_asked_for():
    with model_server(["Three."]) as server:
        await ask(server.settings | {"provider": "vllm", "window": 2048})

    assert server.other_paths == []


async def test_ollama_is_asked_again_once_it_has_loaded_the_model_for_us():
    with model_server(["Three."]) as server:
        server.pages = {"/api/ps": LOADED}
        async with asking(server.settings | {"provider": "ollama"}) as ask_model:
            await ask_model()
            server.pages = {"/api/ps": {"models": [{"name": "test-model", "context_length": 8192}]}}
            await ask_model.model.prepare()

    assert ask_model.model.window == 8192


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 4096 tokens. However, you requested 5100 tokens.",
        "You passed 5100 input tokens. However, the model's context length is only 4096 tokens.",
        "The decoder prompt (length 5100) is longer than the maximum model length of 4096.",
        "The prompt (total length 5100) is too long to fit into the model (context length 4096).",
        "Input prompt (5100 tokens) is too long and exceeds limit of 4096",
        "request (5100 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "Requested tokens (5100) exceed context window of 4096",
        "The input (5100 tokens) is longer than the model's context length (4096 tokens).",
        "Invalid request: Your request exceeded model token limit: 4096",
        "Prompt contains 5100 tokens, too large for model with 4096 maximum context length",
        "This model's maximum prompt length is 4096 but the request contains 5100 tokens.",
        "Range of input length should be [1, 4096]",
    ],
)
async def test_a_window_that_a_refusal_names_is_remembered(said):
    with strict_server([lambda body: chinese_in(body) > 4096 and said]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(called_by_the_hub(result=CHINESE))
            await ask_model([Message("user", CHINESE), QUESTION])

    assert len(server.refusals) == 1


async def test_a_named_window_is_remembered_even_if_the_first_cut_was_too_small():
    said = "This model's maximum context length is 4096 tokens."
    with strict_server([lambda body: chinese_in(body) > 2000 and said]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(called_by_the_hub(result=CHINESE))
            await ask_model.model.prepare()

    assert (len(server.refusals), ask_model.model.window) == (2, 4096)


async def test_results_share_the_window_and_a_short_one_stays_whole():
    calls = [ToolCall(str(number), "stock", {}) for number in range(7)]
    results = [Message("tool", CHINESE if call.id != "0" else "Three.", call_id=call.id) for call in calls]
    with model_server(["Three."]) as server:
        await ask(server.settings | {"window": 4096}, [QUESTION, Message("assistant", calls=calls), *results])

    assert 2000 < chinese_in(server.requests[0]) < 3500 and "'Three.'" in str(server.requests[0])


async def test_a_message_that_cannot_fit_is_refused_and_not_cut_in_silence():
    with model_server([]) as server:
        failure = await failure_of(server.settings | {"window": 4096}, [Message("user", CHINESE)])

    assert (failure.kind, server.requests) == ("context_full", [])


async def test_a_thread_in_chinese_stays_within_the_window(tmp_path):
    @tool
    def report() -> str:
        """The report."""
        return CHINESE

    def script(body):
        return "好" * 900 if body["messages"][-1]["role"] == "tool" else [("report", {})]

    with model_server(script) as server:
        config = {"model": server.settings | {"window": 4096}, "database": f"sqlite:///{tmp_path}/hub.db"}
        async with Hub(config, tools=[report]) as hub:
            thread_id = None
            for _ in range(3):
                turn = await (await hub.submit(CHINESE[:900], thread_id=thread_id)).result()
                thread_id = turn.thread_id

    assert turn.outcome == "completed" and max(map(chinese_in, server.requests)) < 3200
