"""Submitting a client's new message to the thread that its history came from."""

import re
from dataclasses import replace
from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError
from trunkline.core.events import File
from trunkline.doors.openai.templates import find_in_template, split_template
from trunkline.hub.bookmarks import DECISION, Bookmarks
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream


async def submit_to_its_thread(
    hub: Hub, user: Asker, history: Bookmarks, agent: str | None, from_hub: bool, **options: Any
) -> TurnStream:
    """Go on in the conversation's thread or, if that is in any doubt, in a new one."""
    *earlier, last = history.messages
    words, added = split_template(last.text)
    if added and (agent or hub.has_language_model):
        # The person's words come first, so that an `@name` counts and the thread is named after them.
        last = replace(last, text=f"{words}\n\n{added}")
    elif added:
        # Local matching would take each sentence of a document for a request.
        last = ClientMessage("user", words, [*last.files, File("passages.txt", "text/plain", added.encode())])
    claimed = await history.claim()
    try:
        typed = words.strip()
        if claimed and "\n" in words and re.search(DECISION, words):
            # A decision may stand in a template that is not known here.
            sent_before = await history.message_of(claimed) or ""
            typed = find_in_template(DECISION, last.text, sent_before, earlier[-2].text.strip()) or typed
        # A hub's model may have written the words, so they decide nothing.
        deciding = None if from_hub else await history.thread_to_decide_in(typed)
        if deciding:
            words = typed
            last = ClientMessage("user", typed)
        thread_id = deciding or (claimed.thread_id if claimed else None)
        options |= {"agent": agent, "from_person": bool(deciding)}
        stream = await hub.submit_conversation([*earlier, last], thread_id=thread_id, user=user, **options)
    except TrunklineError:
        if claimed:
            await history.release(claimed)
        raise
    # A decision goes to the thread that asked for it, which this conversation may have left since.
    if not deciding or (claimed and claimed.thread_id == stream.thread_id):
        history.follow(stream, words)
    return stream
