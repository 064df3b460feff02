"""Images on each wire, and finding out whether a model takes them."""

import json
from base64 import b64encode

import pytest

from tests.files.making import image
from tests.models.test_adapter import WIRES, made_up_accounts, settings
from tests.support.model_server import error, model_server, whole
from tests.support.strict_models import openai_responses, strict_server
from trunkline import File, Hub

__all__ = ["made_up_accounts"]

PHOTO = image()
ENCODED = b64encode(PHOTO.content).decode()
URL = f"data:image/png;base64,{ENCODED}"
NOT_SEEN = "photo.png could not be read"


async def replies(model, times=1, file=PHOTO):
    async with Hub({"model": model | {"retries": 0}}) as hub:
        return [(await hub.ask("What is this?", files=[file])).reply for _ in range(times)]


def with_images(server):
    return [ENCODED in json.dumps(body) for body in server.requests]


def refusing(status, words):
    return model_server(lambda body: error(status, words) if ENCODED in json.dumps(body) else "No idea.")


async def test_chat_completions_get_the_image_even_without_a_system_role():
    with model_server([error(400, "System role not supported"), "A lamp."]) as server:
        assert await replies(server.settings) == ["A lamp."]
    for body in server.requests:
        text, picture = body["messages"][-1]["content"]
        assert "What is this?" in text["text"]
        assert picture == {"type": "image_url", "image_url": {"url": URL}}


async def test_the_responses_api_gets_the_image():
    with strict_server([openai_responses], responses=True) as server:
        assert await replies(server.settings | {"provider": "openai-responses"}) == ["Three."]
    assert server.requests[0]["input"][-1]["content"][1] == {
        "type": "input_image",
        "image_url": URL,
        "detail": "auto",
    }


@pytest.mark.parametrize(
    ("provider", "block"),
    [
        ("anthropic", {"type": "base64", "media_type": "image/png", "data": ENCODED}),
        ("bedrock", {"format": "png", "source": {"bytes": ENCODED}}),
    ],
)
async def test_the_adapter_sends_the_image_and_learns_from_a_refusal(provider, block):
    wire = WIRES[provider][0]
    refusal = whole({"message": "This model doesn't support the image content block that you provided."}, 400)
    with model_server([refusal, wire("No idea."), wire("No idea.")]) as server:
        assert all(NOT_SEEN in reply for reply in await replies(settings(provider, server), 2))
    sent = server.requests[0]["messages"][-1]["content"][1]
    assert sent.get("image", sent.get("source")) == block
    assert with_images(server) == [True, False, False]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (400, "this model does not support image input"),
        (400, "Model does not support images. Please use a model that does."),
        (400, "Unsupported content part type for text-only server: image_url"),
        (400, "messages[1].content must be a string"),
        (400, "test-model is not a multimodal model"),
        (404, "No endpoints found that support image input"),
        (422, "messages[1]: unknown variant `image_url`, expected `text`"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
async def test_one_refusal_teaches_that_a_model_takes_no_images(status, words):
    with refusing(status, words) as server:
        assert all(it.startswith("No idea.") and NOT_SEEN in it for it in await replies(server.settings, 2))
    assert with_images(server) == [True, False, False]
    assert "do not guess" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("vision", "words"),
    [
        (None, "Your input image may contain content that is not allowed by our safety system."),
        (None, "Too many images provided. This model supports up to 5 images"),
        (None, "Could not process image"),
        (None, "Bad request"),
        (True, "this model does not support image input"),
    ],
)
async def test_a_refusal_of_one_image_teaches_nothing(vision, words):
    with refusing(400, words) as server:
        given = server.settings | ({"vision": True} if vision else {})
        assert all(NOT_SEEN in reply for reply in await replies(given, 2))
    assert with_images(server) == [True, False, True, False]


async def test_a_model_that_has_taken_an_image_is_not_thought_blind():
    with model_server(["A lamp.", error(400, "No such image here"), "No idea.", "A lamp."]) as server:
        assert (await replies(server.settings, 3))[-1] == "A lamp."
    assert with_images(server) == [True, True, False, True]


async def test_with_vision_off_no_image_is_sent():
    with model_server(["No idea."]) as server:
        assert NOT_SEEN in (await replies(server.settings | {"vision": False}))[0]
    assert with_images(server) == [False]


@pytest.mark.parametrize("known", [{"window": 4096}, {}])
async def test_a_file_is_cut_to_a_small_window(known):
    def decide(body):
        too_long = len(json.dumps(body)) > 12_000
        return error(400, "This model's maximum context length is 4096 tokens.") if too_long else "Lamps."

    with model_server(decide) as server:
        [reply] = await replies(server.settings | known, file=File("a.txt", content=b"a red lamp\n" * 9000))
    assert reply.startswith("Lamps.\n\nOnly the first")
