"""What chat clients ask on the side reaches no agent, and what people ask does."""

import json

import openai
import pytest

from tests.doors.agents import Orders
from tests.doors.clients import OpenAiChat
from tests.support.accounts import served
from tests.support.model_server import model_server

HISTORY = "<chat_history>\nUSER: Refund 40\nASSISTANT: Done.\n</chat_history>"
TRANSCRIPT = "User: Refund 40\nAI: Done."
EXCHANGE = [("user", "Refund 40"), ("assistant", "Done.")]
SIDE_REQUESTS = {
    "Open WebUI's tasks": [("user", f"### Task:\nGenerate 1-3 broad tags.\n### Chat History:\n{HISTORY}")],
    "its emoji": [
        ("user", "Your task is to reflect the speaker's likely facial expression.\n```Refund 40```")
    ],
    "its merging": [
        ("user", 'You have been provided with a set of responses from various models to "Refund 40"')
    ],
    "its tool choice": [
        (
            "system",
            "Your task is to choose and return the correct tool(s) from the list of available tools",
        ),
        ("user", 'History:\nUSER: """Refund 40"""'),
    ],
    "LibreChat": [
        (
            "user",
            f"Provide a concise, 5-word-or-less title for the conversation, using title case.\n{TRANSCRIPT}",
        )
    ],
    "a system message alone": [("system", f"Write a concise title for this conversation.\n{TRANSCRIPT}")],
    "LobeChat": [
        ("system", "You are a professional conversation summarizer. Generate a concise title."),
        ("user", "user: Refund 40"),
    ],
    "older LobeChat": [("system", "总结为十个字以内的标题"), ("user", "user: Refund 40\nassistant: Done.")],
    "NextChat": [
        *EXCHANGE,
        (
            "user",
            "Please generate a five word title summarizing our conversation without any lead-in.",
        ),
    ],
    "its summary": [*EXCHANGE, ("system", "Summarize the discussion briefly in 200 words or less.")],
    "Chatbox": [("user", "Based on the chat history, give this conversation a name.\n```\nRefund 40\n```")],
    "a system message": [("system", "Write a title for the following conversation."), ("user", "Refund 40")],
    "a summary": [("system", "Sum up the conversation into a 5-word title."), ("user", '["Refund 40"]')],
    "a request before the message": [("user", "Make a title for this chat:"), ("user", "Refund 40")],
    "a limit": [
        ("user", f"Generate a title for this chat between a user and an AI (max 5 words):\n{TRANSCRIPT}")
    ],
    "a role": [("system", "You are a title generator."), ("user", "Refund 40")],
}
REAL_REQUESTS = [
    "What are the tags on the support conversation with Acme?",
    f"Open a ticket from this chat\n\n{TRANSCRIPT}",
    f"Open a ticket from this chat\n{HISTORY}",
    TRANSCRIPT,
    "### Task:\nCancel order 17",
    f"### Task:\nRespond to the user query.\n<context>\n<source>\n{HISTORY}</source>\n</context>\nCancel it",
    "What is the title of the conversation?",
    "Write a title for the conversation with Acme",
    "Write a title for this chat and open a ticket with it",
    "Write a title for this chat. Then open a ticket with it",
    "Give the chat a name that Acme will find, in the help desk",
    "Send the follow-up questions for this conversation to Acme",
    f"### Task:\nOpen a ticket from this\n{HISTORY}",
    f"### Task:\nAnalyze the chat history and refund the customer if we were at fault.\n{HISTORY}",
    'History:\nUSER: """Where is order 5?"""\nPlease escalate this',
    f"Write a title for this conversation:\n{TRANSCRIPT}\n\nThen open a ticket with that title.",
]


def chat_before(site, messages, **options):
    chat = OpenAiChat(site, site.key, **options)
    chat.messages = [{"role": role, "content": text} for role, text in messages]
    return chat


async def test_a_clients_side_request_goes_to_the_model_alone(shop):
    for name, messages in SIDE_REQUESTS.items():
        chat = chat_before(shop, messages)

        reply = await chat.client.chat.completions.create(model="orders", messages=chat.messages)

        assert reply.choices[0].message.content == "Sorry.", name
    assert shop.orders.requests == [] and not any(request.tools for request in shop.model.requests)
    assert (await shop.ann.get("/api/threads")).json() == []


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("model", ["trunkline", "orders"])
async def test_what_a_person_pastes_or_asks_reaches_the_agent(shop, model, stream):
    system = [("system", "You help with tickets. Each needs a title for the chat that it came from.")]
    for count, text in enumerate(REAL_REQUESTS, 1):
        await chat_before(shop, system, model=model).say(text, stream)

        assert len(shop.orders.requests) == count, text


async def test_a_role_that_has_to_do_with_titles_still_reaches_the_agent(shop):
    system = [("system", "You are a title generator for our catalogue. Look each product up first.")]

    await chat_before(shop, system).say("SKU 1234")

    assert [request.text for request in shop.orders.requests] == ["SKU 1234"]


async def test_without_a_model_a_title_is_the_first_words_and_other_tasks_get_nothing():
    async with served(agents=[Orders()]) as site:
        site.key = (await site.user("ann@a.example")).key
        tasks = (
            "Generate a concise title summarizing the chat history",
            "Analyze the chat history to determine the necessity of generating search queries",
        )

        replies = [
            await chat_before(site, []).say(f"### Task:\n{task}, as JSON.\n{HISTORY}") for task in tasks
        ]

    assert [json.loads(reply.text) for reply in replies] == [{"title": "Refund 40"}, {}]


async def test_side_requests_use_up_the_budget_too():
    with model_server(lambda _: "A title") as model:
        async with served({"model": model.settings, "limits": {"tokens_per_month": 1}}) as site:
            key = (await site.user("ann@a.example")).key
            await OpenAiChat(site, key).say(f"### Task:\nGenerate 1-3 broad tags\n{HISTORY}", stream=False)
            with pytest.raises(openai.RateLimitError, match="budget"):
                await OpenAiChat(site, key).say(
                    f"### Task:\nGenerate 1-3 broad tags again\n{HISTORY}", stream=False
                )
