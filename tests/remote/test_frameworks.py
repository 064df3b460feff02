"""The replies of frameworks that are not run here, in the shapes that their sources give them."""

import json
from dataclasses import replace

import pytest
from aiohttp import web

from tests.remote.wire import (
    DONE,
    IDS,
    broken,
    chunk,
    error,
    methods,
    result,
    scripted,
    state,
    status,
    stream,
    task,
)
from trunkline.core.askers import LOCAL_USER
from trunkline.core.events import Progress, Replace
from trunkline.core.requests import Decision, Request

ANSWER = "Lisbon is sunny."


def marked(content, **metadata):
    return {"text" if isinstance(content, str) else "data": content, "metadata": metadata}


def artifact(id, *parts, **fields):
    update = chunk(*parts, id=id, append=False)
    update["artifactUpdate"]["artifact"] |= fields
    return update


async def answer_to(*events):
    async with scripted(stream(*events)) as agent:
        return await agent.answer("Weather?")


def decision_on(answer, approve=True):
    (approval,) = answer.approvals
    decision = Decision(approval.id, approval.digest, approve, LOCAL_USER)
    return Request("approve", context_id="c1", task_id="t1", decision=decision)


def parts_sent(agent):
    return agent.calls[-1]["params"]["message"]["parts"]


@pytest.mark.parametrize(
    ("part", "tools"),
    [
        (marked("Hm.", adk_thought=True), []),
        (marked("Hm.", kagent_thought=True), []),
        (marked("Hm.", thought=True), []),
        (marked("Hm.", type="thinking", thinking_id="1"), []),
        (marked("Hm.", _agentscope_block_type="thinking"), []),
        (marked({"name": "sky", "args": {}}, kagent_type="function_call"), ["sky"]),
        (marked({"name": "sky", "response": {"a": 1}}, type="function_response"), ["sky"]),
        (marked({"a": 1}, _agentscope_block_type="tool_result", _agentscope_tool_name="sky"), ["sky"]),
        (marked({"code": "print(1)"}, adk_type="executable_code"), []),
        (marked({"output": "1"}, adk_type="code_execution_result"), []),
        ({"data": {"tool_results": [{"toolCallId": "1", "name": "sky", "content": "x"}]}}, ["sky"]),
        ({"data": {"type": "tool-call", "id": "1", "tool_name": "sky", "args": "{}"}}, ["sky"]),
        ({"data": {"type": "tool-result", "result": "x", "tool_name": "sky", "tool_call_id": "1"}}, ["sky"]),
        ({"data": {"type": "reasoning", "text": "Hm."}}, []),
        ({"data": {"name": "sky"}, "mediaType": "application/vnd.ag2.tool-call+json"}, ["sky"]),
    ],
)
async def test_thoughts_and_tool_traffic_are_not_the_answer(part, tools):
    in_artifact = await answer_to(chunk(part, ANSWER, append=False), DONE)
    in_notes = await answer_to(status("WORKING", ANSWER), status("WORKING", part), DONE)

    assert (in_artifact.text, in_artifact.tools) == (in_notes.text, in_notes.tools) == (ANSWER, tools)


@pytest.mark.parametrize(
    "metadata", [{"adk_thought": False}, {"question_type": "reasoning"}, {"type": "text"}]
)
async def test_other_metadata_hides_nothing(metadata):
    assert (await answer_to(chunk(marked(ANSWER, **metadata)), DONE)).text == ANSWER


async def test_a_mark_on_an_artifact_covers_its_later_chunks():
    thinking = artifact("t", "Let me", metadata={"type": "reasoning"})
    assert (await answer_to(thinking, chunk(" see.", id="t"), chunk(ANSWER), DONE)).text == ANSWER


async def test_agno_marks_whole_messages_and_updates():
    def message(text, category):
        said = {"role": "agent", "parts": [{"text": text}], "metadata": {"agno_content_category": category}}
        return {"message": said | IDS}

    calling = status("WORKING")
    calling["statusUpdate"]["metadata"] = {"agno_event_type": "tool_call_started", "tool_name": "sky"}
    replies = stream(calling, message(ANSWER, "content"), message("Hm.", "reasoning"), DONE)
    async with scripted(replies) as agent:
        events = [event async for event in agent.ask(Request("Weather?"))]

    assert Progress(ANSWER) in events and "Hm." not in repr(events) and "sky" in repr(events)


def preview(text, **options):
    return chunk(marked(text, adk_partial=True), **options)


@pytest.mark.parametrize(
    "events",
    [
        [preview("Lisbon ", append=False), preview("is sunny."), chunk(ANSWER, lastChunk=True), DONE],
        [
            preview("Lisbon ", id="p", append=False),
            preview("is sunny.", id="p", append=False),
            chunk(ANSWER, append=False),
            chunk(marked({}, adk_partial=True), id="p", append=False, lastChunk=True),
            DONE,
        ],
        [preview("Lisbon ", id="p"), task("COMPLETED", p=marked("Lisbon ", adk_partial=True), a=ANSWER)],
    ],
    ids=["ADK for Java", "ADK for Go", "a snapshot"],
)
async def test_previews_give_way_to_the_whole(events):
    assert (await answer_to(*events)).text == ANSWER


@pytest.mark.parametrize(
    ("pieces", "gap"),
    [
        (["Lis", "bon is ", "sunny"], ""),
        (["Lis", "bon"], ""),
        (["Hello", ", Ann", ".", "\nBye"], ""),
        (["It costs ", "1", "20", " euros"], ""),
        (["里斯", "本今天", "晴。"], ""),
        (["Лисса", "бон"], ""),
        (["Lisbon is sunny.", "Porto is not."], "\n\n"),
        (["Weather", "Lisbon is sunny."], "\n\n"),
        (["里斯本今天晴。", "波尔图有雨。"], "\n\n"),
        (["apples", "pears"], "\n\n"),
    ],
)
async def test_artifacts_of_one_name_run_on_when_they_are_chunks_of_one_text(pieces, gap):
    updates = [artifact(f"a{at}", piece, name="answer") for at, piece in enumerate(pieces)]
    whole = task("COMPLETED")
    whole["task"]["artifacts"] = [update["artifactUpdate"]["artifact"] for update in updates]
    async with scripted(stream(*updates, DONE)) as agent:
        events = [event async for event in agent.ask(Request("Weather?"))]

    assert not any(isinstance(event, Replace) for event in events)
    assert (await answer_to(*updates, DONE)).text == (await answer_to(whole)).text == gap.join(pieces)


async def test_a_strands_interrupt_is_a_question_whose_reply_is_data_alone():
    listed = {"data": {"interrupts": [{"interruptId": "i1", "name": "city", "reason": "Which city?"}]}}
    waiting = task("INPUT_REQUIRED", "Agent requires input:\n- city: Which city?", listed)
    async with scripted(stream(waiting), result(waiting), stream(chunk(ANSWER), DONE)) as agent:
        asked = await agent.answer("Weather?")
        await agent.answer(Request("Lisbon", context_id="c1", task_id="t1"))

    assert (asked.text, asked.question.text) == ("", "Which city?")
    assert parts_sent(agent) == [{"data": {"interruptResponse": {"interruptId": "i1", "response": "Lisbon"}}}]


async def test_a_langgraph_task_that_is_read_back_has_its_answer_in_its_history():
    done = task("COMPLETED", "Task completed successfully")
    done["task"]["history"] = [{"role": "ROLE_AGENT", "parts": [{"text": ANSWER}]}]
    async with scripted(broken(status("WORKING")), result(done)) as agent:
        assert (await agent.answer("Weather?")).text == ANSWER


def langgraph_interrupt(value):
    interrupt = artifact("i", {"data": {"id": "i1", "value": value}}, name="Interrupt")
    return stream(interrupt, status("INPUT_REQUIRED"))


async def test_a_langgraph_interrupt_is_a_question():
    async with scripted(langgraph_interrupt("Which city?")) as agent:
        asked = await agent.answer("Weather?")

    assert (asked.text, asked.question.text) == ("", "Which city?")


@pytest.mark.parametrize(("approve", "verdict"), [(True, "approve"), (False, "reject")])
async def test_a_langchain_review_is_one_approval_for_all_its_actions(approve, verdict):
    review = {"action_requests": [{"name": "refund", "args": {"order": order}} for order in (1, 2)]}
    async with scripted(langgraph_interrupt(review), result(task("INPUT_REQUIRED")), stream(DONE)) as agent:
        asked = await agent.answer("Refund both")
        await agent.answer(decision_on(asked, approve))

    assert [action["arguments"] for action in asked.approvals[0].arguments["actions"]] == [
        {"order": 1},
        {"order": 2},
    ]
    assert parts_sent(agent) == [{"data": {"resume": {"i1": {"decisions": [{"type": verdict}] * 2}}}}]


def confirmation(order):
    arguments = {"originalFunctionCall": {"name": "refund", "args": {"order": order}}}
    call = {"id": "c", "name": "adk_request_confirmation", "args": arguments}
    return task(
        "INPUT_REQUIRED",
        "I can refund it.",
        marked(call, kagent_type="function_call", kagent_is_long_running=True),
    )


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (lambda: result(confirmation(2)), "rejected"),
        (lambda: result({"task": confirmation(1)["task"] | {"status": state("CANCELED")}}), "rejected"),
        (lambda: web.Response(status=502), "unreachable"),
    ],
    ids=["another action", "canceled", "unreadable"],
)
async def test_a_decision_is_not_sent_unless_its_action_is_seen_to_wait(now, kind):
    async with scripted(stream(confirmation(1)), now()) as agent:
        asked = await agent.answer("Refund")
        decided = await agent.answer(decision_on(asked))

    assert (asked.text, decided.failure.kind) == ("I can refund it.", kind)
    assert methods(agent) == ["SendStreamingMessage", "GetTask"]


@pytest.mark.parametrize(
    ("reply", "is_lost"),
    [
        (lambda: error(-32602, "Unknown contextId"), True),
        (lambda: error(-32602, "Session has expired"), True),
        (
            lambda: error(-32602, "Task is awaiting an interrupt response and cannot accept a new message"),
            True,
        ),
        (lambda: error(-32016, "Context not found"), True),
        (lambda: error(-32602, "Thread 'c1' not found. Please create the thread first."), True),
        (lambda: web.json_response({"detail": "No such conversation"}, status=400), True),
        (lambda: error(-32603, "Session not found: c1"), True),
        (lambda: stream(status("FAILED", "context_id does not exist")), True),
        (lambda: error(-32603, "The CRM session has expired"), False),
        (lambda: stream(status("FAILED", "Relevant context not found")), False),
        (lambda: error(-32602, "Invalid context length"), False),
        (lambda: error(-32602, "Unknown field"), False),
    ],
)
async def test_a_forgotten_context_is_told_from_other_failures(reply, is_lost):
    request = Request("And Porto?", context_id="c1")
    async with scripted(reply(), reply()) as agent:
        failure = (await agent.answer(request)).failure
        without_context = (await agent.answer(replace(request, context_id=None))).failure

    assert (failure.kind == "context_lost") == is_lost
    assert without_context.kind != "context_lost"


def mastra_waiting(**call):
    call = {"toolCallId": "call-1", "toolName": "refund", "args": {"order": 17}} | call
    said = "Additional input is required to continue this task."
    return task("INPUT_REQUIRED", said, {"data": {"suspendPayload": call, "resumeSchema": "{}"}})


@pytest.mark.parametrize("approve", [True, False])
async def test_a_mastra_tool_that_requires_approval_is_an_approval(approve):
    async with scripted(stream(mastra_waiting()), result(mastra_waiting()), stream(DONE)) as agent:
        asked = await agent.answer("Refund 17")
        await agent.answer(decision_on(asked, approve))

    assert (asked.text, asked.question, asked.approvals[0].arguments) == ("", None, {"order": 17})
    assert parts_sent(agent) == [{"data": {"approved": approve}}]


async def test_mastra_is_sent_neither_a_yes_in_words_nor_a_decision_on_another_call():
    other = mastra_waiting(toolCallId="call-2")
    async with scripted(stream(mastra_waiting()), result(other), result(other), stream(DONE)) as agent:
        asked = await agent.answer("Refund 17")
        stale = await agent.answer(decision_on(asked))
        await agent.answer(Request("yes", context_id="c1", task_id="t1"))

    assert stale.failure.text == "it is no longer waiting for that approval"
    assert "taskId" not in agent.calls[-1]["params"]["message"]


@pytest.mark.parametrize(
    ("kind", "advice", "reply", "part"),
    [
        ("string", "", "Lisbon", {"data": {"city": "Lisbon"}}),
        ("number", "\n\nReply with a JSON object that has: city.", '{"city": 1}', {"text": '{"city": 1}'}),
    ],
)
async def test_a_suspended_mastra_tool_is_a_question(kind, advice, reply, part):
    schema = json.dumps({"type": "object", "properties": {"city": {"type": kind}}})
    waiting = mastra_waiting(suspendPayload={"message": "Which city?"}, resumeSchema=schema)
    async with scripted(stream(waiting), result(waiting), stream(DONE)) as agent:
        asked = await agent.answer("Weather?")
        await agent.answer(Request(reply, context_id="c1", task_id="t1"))

    assert (asked.text, asked.question.text) == ("", f"Which city?{advice}")
    assert (parts_sent(agent), agent.calls[-1]["params"]["message"]["taskId"]) == ([part], "t1")
