"""Turns as the chat page shows them: HTML for the text, and data for the cards."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress

from trunkline.core.blocking import compute
from trunkline.core.errors import TrunklineError
from trunkline.core.event_json import as_json, from_json
from trunkline.core.events import CallEnded, CallStarted, Event, Json, Progress, Replace, Started, Text, Turn
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.provenance import caveats, envelopes_of, freshness, worded_age
from trunkline.doors.web.figure_marks import render_with_figures
from trunkline.doors.web.growing import GrowingText
from trunkline.doors.web.markdown import render
from trunkline.hub.turns.live import TurnStream
from trunkline.net.streaming import KEEP_ALIVE, frame

FRAME_SECONDS = 0.05
REST_FACTOR = 10
"""A stream rests for this many times the CPU that its last frame took."""


def shown_answer(turn: Turn, at: float, render_text: Callable[[str], str] = render) -> Json:
    """Describe a turn for the page, where cards take the place of the notices that have one."""
    shown = as_json(turn)
    texts = (notice.text for notice in turn.notices if notice.kind == "question")
    for card in shown["questions"]:
        text = next(texts, "").strip()
        card["html"] = "" if text in turn.answer else render(text)
    texts = (notice.text for notice in turn.notices if notice.kind == "failure")
    for failure, card in zip(turn.failures, shown["failures"], strict=True):
        card["notice"] = next(texts, failure.text)
        if failure.agent and failure.may_have_acted:
            card["retryable"] = False
    doubted = bool(caveats(envelopes_of(turn.sources), at))
    text = turn.reply_without("file", "sign_in", "failure", "approval", "question", "unsourced")
    html = render_with_figures(text, turn.figures) if turn.figures else render_text(text)
    return shown | {"html": html, "sources": len(turn.sources), "doubted": doubted, "at": at}


def shown_source(source: Json, at: float) -> Json:
    """Add the ages of a source's data at the time of its turn, so that an old thread does not look stale."""
    if source["uri"] != DATA_CONTEXT:
        return source
    lineage = source["payload"].get("lineage", [])
    ages = [{"freshness": freshness(entry, at), "age": worded_age(entry, at)} for entry in lineage]
    return source | {"ages": ages}


def shown_thread(page: Json) -> Json:
    """Pair the messages of a page of a thread as turns."""
    turns: dict[str, Json] = {}
    for message in page.pop("messages"):
        turn_id = message["turn_id"]
        turn = turns.setdefault(turn_id, {"turn_id": turn_id, "asked": None, "answer": None})
        if message["role"] == "user":
            turn["asked"] = message
        else:
            turn["answer"] = _stored_answer(message)
    return page | {"turns": list(turns.values()), "now": time.time()}


def _stored_answer(message: Json) -> Json:
    for approval in message["pending"]:
        del approval["state"], approval["outcome"], approval["reason"]
    fields = {
        name: value for name, value in message.items() if name not in ("role", "text", "at", "feedback")
    }
    turn = from_json(Turn.type, fields)
    assert isinstance(turn, Turn)
    return shown_answer(turn, message["at"]) | {"feedback": message.get("feedback")}


def _frames(text: GrowingText, batch: Sequence[Event]) -> tuple[bytes, float]:
    """Return the batch as server-sent events, and the CPU time that they took."""
    began = time.thread_time()
    frames = []
    deltas = []
    is_replaced = False
    for event in batch:
        if isinstance(event, Text):
            deltas.append(event.delta)
        elif isinstance(event, Replace):
            text.clear()
            deltas = [event.text]
            is_replaced = True
        elif isinstance(event, Started | CallStarted | Progress | CallEnded):
            frames.append(frame(as_json(event), event.type))
        elif isinstance(event, Turn):
            answer = shown_answer(event, time.time(), text.whole)
            return b"".join([*frames, frame(answer, event.type)]), 0
    if deltas:
        finished, still_open = text.add("".join(deltas))
        frames.append(frame({"anew": is_replaced, "finished": finished, "open": still_open}, "html"))
    return b"".join(frames), time.thread_time() - began


async def _rest(stream: TurnStream, seconds: float) -> None:
    """A long rest ends with the turn. Watching for that wakes at every chunk, so a short one just sleeps."""
    if seconds <= FRAME_SECONDS:
        await asyncio.sleep(seconds)
    else:
        with suppress(TimeoutError):
            await asyncio.wait_for(stream.result(), seconds)


async def rendered_frames(stream: TurnStream, patience: float) -> AsyncGenerator[bytes, None]:
    text = GrowingText()
    try:
        async for batch in stream.batches(patience):
            frames, cost = await compute(_frames, text, batch) if batch else (b"", 0)
            yield frames or KEEP_ALIVE
            if batch and isinstance(batch[-1], Text | Replace):
                await _rest(stream, min(max(FRAME_SECONDS, cost * REST_FACTOR), patience))
    except TrunklineError as error:
        yield frame({"error": str(error), "status": error.status}, "error")
