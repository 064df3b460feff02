import json
from base64 import b64encode

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.remote.wire import DONE, chunk, frames, parts_of, result, scripted, status, stream, task
from trunkline import Approval, Progress, Request, Text
from trunkline.a2a.client.assembly import TaskAssembly
from trunkline.core.answers import Answer
from trunkline.core.errors import Failed
from trunkline.core.extensions import SIGNALS, approval_data
from trunkline.core.requests import action_digest
from trunkline.net.sse import SseParser

WHOLE = "The capital is Lisbon."
DELTAS = [chunk("The capital", append=False), chunk(" is Lis"), chunk("bon.")]
TOKENS = ["The", " capital", " is", " Lis", "bon", "."]
THOUGHT = {"text": "Hmm.", "metadata": {"adk_thought": True}}
CALL = {"data": {"name": "lookup", "args": {}}, "metadata": {"adk_type": "function_call"}}


def message(*parts):
    return {"message": {"role": "ROLE_AGENT", "contextId": "c1", "parts": parts_of(*parts)}}


def unnamed(text):
    return {"artifactUpdate": {"artifact": {"parts": parts_of(text)}}}


def assemble(chunks, request=None):
    assembly, parser, answer = TaskAssembly(request or Request("")), SseParser(), Answer()
    for piece in chunks:
        assembly.feed(parser.feed(piece))
        for event in assembly.take():
            answer.add(event)
    assembly.conclude()
    for event in assembly.take(final=True):
        answer.add(event)
    return answer


SHAPES = {
    "deltas": [*DELTAS, DONE],
    "an update without append replaces": [chunk("Porto", append=False), chunk(WHOLE, append=False), DONE],
    "deltas, a snapshot and a status": [*DELTAS, task("COMPLETED", WHOLE, a=WHOLE)],
    "a closing copy under a new id": [*DELTAS, chunk(WHOLE, id="b", append=False), DONE],
    "a closing copy marked as more": [*DELTAS, chunk(WHOLE, lastChunk=True), DONE],
    "a closing copy of a sole chunk": [chunk(WHOLE), chunk(WHOLE, lastChunk=True), DONE],
    "the same message twice": [message(WHOLE), message(WHOLE)],
    "an artifact with no id that grows": [unnamed(WHOLE[:5]), unnamed(WHOLE), DONE],
    "an empty last chunk": [*DELTAS, chunk(append=False, lastChunk=True), DONE],
    "a sign-off": [*DELTAS, status("COMPLETED", "Task completed successfully.")],
    "an artifact after the last status": [DELTAS[0], DELTAS[1], DONE, DELTAS[2]],
    "an artifact for each token": [*(chunk(t, id=str(n), append=False) for n, t in enumerate(TOKENS)), DONE],
    "only a closing status": [status("WORKING", "Looking"), status("COMPLETED", WHOLE)],
    "only a working status": [status("WORKING", "Looking it up."), status("WORKING", WHOLE), DONE],
    "tokens in working statuses": [*(status("WORKING", token) for token in TOKENS), DONE],
    "growing working statuses": [*(status("WORKING", WHOLE[:end]) for end in (3, 9, 30)), DONE],
    "only the history": [{"task": task("COMPLETED")["task"] | {"history": [message(WHOLE)["message"]]}}],
    "a task, then a message": [task("WORKING"), message(WHOLE)],
    "many deltas": [*map(chunk, WHOLE), DONE],
    "messages as chunks": [message(token) for token in TOKENS],
    "thoughts and tool calls": [chunk(THOUGHT, CALL, id="z", append=False), *DELTAS, DONE],
    "control characters": [chunk("The capital\0 is \x1bLisbon."), DONE],
}


@pytest.mark.parametrize("events", SHAPES.values(), ids=SHAPES)
async def test_the_answer_arrives_once_whatever_its_shape(events):
    async with scripted(stream(*events)) as agent:
        answer = await agent.answer("?")
    assert (answer.outcome, answer.text) == ("completed", WHOLE)


texts = st.text(st.sampled_from("ab .\n😀\ud83d\ude00\0"), max_size=9)
updates = st.one_of(
    st.builds(chunk, texts, id=st.sampled_from("abcd"), append=st.booleans(), lastChunk=st.booleans()),
    st.builds(status, st.just("WORKING"), texts),
    st.builds(task, st.just("WORKING"), a=texts),
    st.builds(chunk, st.just({"data": {"n": 1}}), id=st.sampled_from("ab")),
)


@given(st.lists(updates, max_size=12), st.data())
def test_any_split_of_the_bytes_gives_the_same_answer(events, data):
    body = frames(*events, DONE)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(body)), max_size=12)))
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True)]
    text = assemble([body]).text
    assert assemble(pieces).text == assemble(map(frames, [*events, DONE])).text == text
    assert b"\0" not in text.encode()


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@given(any_json)
def test_nothing_in_metadata_can_break_the_answer(value):
    closing = status("COMPLETED", metadata={"urn:x": value, SIGNALS: {"tools": value}})
    answer = assemble([frames(*DELTAS, closing)], Request("", extensions=["urn:x"]))
    assert answer.text == WHOLE
    assert all(json.dumps(s.payload, allow_nan=False, ensure_ascii=False).encode() for s in answer.sources)


def test_an_emoji_split_between_chunks_is_whole():
    assert assemble(map(frames, [chunk("Hi \ud83d"), chunk("\ude00"), DONE])).text == "Hi 😀"


def test_separate_artifacts_and_a_closing_remark_are_separate_paragraphs():
    events = chunk("One.", append=False), chunk("Two.", id="b", append=False), status("COMPLETED", "Mind 3.")
    assert assemble([frames(*events)]).text == "One.\n\nTwo.\n\nMind 3."


@pytest.mark.parametrize("closing", ["Refund not completed.", "Order 17 is ready", "50"])
def test_a_closing_status_that_says_something_new_is_kept(closing):
    events = chunk("There are 150 left."), status("COMPLETED", closing)
    assert assemble([frames(*events)]).text == f"There are 150 left.\n\n{closing}"


def test_artifacts_without_ids_do_not_replace_each_other():
    assert assemble([frames(unnamed("One."), unnamed("Two."), DONE)]).text == "One.\n\nTwo."


def test_notes_in_lower_case_are_not_run_together():
    events = status("WORKING", "searching the catalog"), status("WORKING", "found 3 coats"), DONE
    assert assemble([frames(*events)]).text == "found 3 coats"


def test_a_data_part_reads_as_markdown():
    data = {"total": 2.0, "rows": [{"city": "A|B", "n": 1}, {"city": "C", "n": None}]}
    table = "  | city | n |\n  | --- | --- |\n  | A\\|B | 1 |\n  | C | null |"
    assert assemble([frames(chunk({"data": data}), DONE)]).text == f"- total: 2\n- rows:\n\n{table}"


def test_deep_nesting_fails_in_a_part_and_is_dropped_in_metadata():
    deep = json.loads("[" * 100 + "]" * 100)
    with pytest.raises(Failed, match="nested"):
        assemble([frames(chunk({"data": deep}))])
    closing = status("COMPLETED", WHOLE, metadata={"urn:x": deep})
    answer = assemble([frames(closing)], Request("", extensions=["urn:x"]))
    assert (answer.text, answer.sources[0].payload) == (WHOLE, None)


@pytest.mark.parametrize("depth", [1000, 1100, 150_000])
def test_metadata_too_deep_to_parse_does_not_cost_the_answer(depth):
    closing = frames(status("COMPLETED", WHOLE, metadata={"urn:x": ["]}", "HERE"]}))
    answer = assemble(
        [closing.replace(b'"HERE"', b"[" * depth + b"]" * depth)], Request("", extensions=["urn:x"])
    )
    assert (answer.text, answer.sources[-1].payload) == (WHOLE, None)


@pytest.mark.parametrize("rows", [[[1, "a"]] * 100_000, ["x" * 3_000_000]], ids=["many", "long"])
def test_an_oversized_payload_is_dropped_and_the_answer_arrives(rows):
    closing = status("COMPLETED", WHOLE, metadata={"urn:x": {"result": {"rows": rows}}})
    answer = assemble([frames(closing)], Request("", extensions=["urn:x"]))
    assert (answer.text, answer.sources[0].payload) == (WHOLE, None)


async def test_progress_is_kept_apart_and_waiting_text_is_joined():
    async with scripted(stream(status("WORKING", "Looking"), *DELTAS, DONE)) as agent:
        events = [event async for event in agent.ask(Request("?"))]
    assert events[1:] == [Progress("Looking"), Text(WHOLE)]


async def test_a_task_that_completes_with_nothing_is_empty():
    async with scripted(stream(status("WORKING", "Working..."), DONE)) as agent:
        assert (await agent.answer("?")).outcome == "empty"


async def test_each_requested_payload_and_each_tool_is_reported_once():
    metadata = {"urn:x": [{"n": 1}, {"n": 2}], "urn:other": {}, SIGNALS: {"tools": ["lookup"]}}
    events = status("WORKING", metadata=metadata), status("COMPLETED", WHOLE, metadata=metadata)
    async with scripted(stream(*events)) as agent:
        answer = await agent.answer(Request("?", extensions=["urn:x"]))
    assert [source.payload for source in answer.sources] == [{"n": 1}, {"n": 2}]
    assert answer.tools == ["lookup"]
    assert agent.calls[0]["headers"]["A2A-Extensions"] == "urn:x"


async def test_an_approval_takes_the_place_of_the_question():
    approval = Approval("p1", "refund", {"order": 7}, action_digest("refund", {"order": 7}), "Refund 7", 9.5)
    async with scripted(stream(status("INPUT_REQUIRED", "OK?", {"data": approval_data(approval)}))) as agent:
        answer = await agent.answer("?")
    assert (answer.approvals, answer.question) == ([approval], None)


async def test_files_arrive_inline_or_from_their_url_under_a_plain_name():
    inline = {"raw": b64encode(b"one").decode(), "filename": "../../a.txt", "mediaType": "text/plain"}

    async def reply(_):
        return stream(chunk(inline, {"url": f"{agent.url}/b.csv"}), task("COMPLETED", a=inline))

    async with scripted(reply, web.Response(body=b"two")) as agent:
        answer = await agent.answer("?")
    assert [(file.name, file.content) for file in answer.files] == [("a.txt", b"one"), ("b.csv", b"two")]


async def test_a_file_at_a_private_address_is_not_fetched_and_the_answer_says_so():
    async with (
        scripted() as private,
        scripted(result(task("COMPLETED", a={"url": f"{private.url}/x"}))) as agent,
    ):
        answer = await agent.answer("?")
    assert "network.allow" in answer.text
    assert not private.calls
