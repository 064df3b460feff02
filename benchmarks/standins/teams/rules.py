"""What the Bot Connector refuses, by Microsoft's pages on formatting, rate limits, cards and streaming."""

import json
import math
import time

from .state import CARD_TYPE, CONSENT_TYPE, Chat, Json, Stream, objects_in

MAX_MESSAGE_BYTES = 100_000
MAX_STATUS_BYTES = 1024
SEND_LIMITS = {1: 7, 2: 8, 30: 60, 3600: 1800}
"""How many times a bot may write to one conversation in so many seconds."""
STREAM_SECONDS = 120
NEWEST_CARD = (1, 5)
_CARD_PARTS = {
    (1, 0): {"AdaptiveCard", "Container", "TextBlock", "Input.Text", "Action.OpenUrl", "Action.ShowCard"},
    (1, 2): {"RichTextBlock", "TextRun"},
    (1, 4): {"Action.Execute"},
    (1, 5): {"Table", "TableRow", "TableCell"},
}


class Refused(Exception):
    def __init__(self, status: int, code: str, message: str, retry_after: float = 0) -> None:
        super().__init__(f"{status} {code}: {message}")
        self.status = status
        self.body = {"error": {"code": code, "message": message}}
        self.headers = {"Retry-After": str(math.ceil(retry_after))} if retry_after else {}


def bad_request(message: str) -> Refused:
    return Refused(400, "BadSyntax", message)


def stream_not_allowed(message: str) -> Refused:
    return Refused(403, "ContentStreamNotAllowed", message)


def count_send(chat: Chat) -> None:
    now = time.monotonic()
    for seconds, most in SEND_LIMITS.items():
        if len(chat.sends) >= most and (wait := chat.sends[-most] + seconds - now) > 0:
            raise Refused(429, "Throttled", "API calls quota exceeded", wait)
    chat.sends.append(now)


def check_content(activity: Json, chat: Chat) -> None:
    if len(json.dumps(activity, ensure_ascii=False).encode("utf-16")) > MAX_MESSAGE_BYTES:
        raise Refused(413, "MessageSizeTooBig", "Message size too large.")
    if not (activity.get("text") or activity.get("attachments")):
        raise bad_request("Activity must include non empty 'text' field or at least 1 attachment")
    for attachment in activity.get("attachments", []):
        if attachment["contentType"] == CARD_TYPE:
            _check_card(attachment["content"])
        elif attachment["contentType"] == CONSENT_TYPE and chat.kind != "personal":
            raise bad_request("File attachments are supported only in personal chats")


def _check_card(card: Json) -> None:
    version = tuple(map(int, card["version"].split(".")))
    known = {part for since, parts in _CARD_PARTS.items() if since <= version for part in parts}
    if version > NEWEST_CARD:
        raise bad_request(f"Card version {card['version']} is not supported")
    if unknown := {each["type"] for each in objects_in(card)} - known:
        raise bad_request(f"Card version {card['version']} has no {unknown}")
    if len(card.get("actions", [])) > 6:
        raise bad_request("A card has at most six primary actions")


def is_expired(stream: Stream) -> bool:
    return time.monotonic() - stream.began > STREAM_SECONDS


def is_open(stream: Stream | None) -> bool:
    return bool(stream and not (stream.is_closed or stream.is_canceled or is_expired(stream)))


def extend_stream(stream: Stream, activity: Json, info: Json) -> None:
    kind = info.get("streamType", "streaming")
    text = activity.get("text", "")
    _check_stream_is_ready(stream)
    if (kind == "final") != (activity["type"] == "message") or (kind == "final") == (
        "streamSequence" in info
    ):
        raise bad_request("Only the final activity is a message, and only it has no streamSequence")
    if kind != "final" and activity.get("attachments"):
        raise bad_request("Attachments are allowed only in the final activity")
    if kind == "informative" and len(text.encode()) > MAX_STATUS_BYTES:
        raise bad_request("An informative update is limited to 1 kB")
    if kind != "final" and info["streamSequence"] <= stream.sequence:
        raise Refused(202, "ContentStreamSequenceOrderPreConditionFailed", "PreCondition failed")
    if kind != "informative" and stream.text not in text:
        raise stream_not_allowed("Request streamed content should contain the previously streamed content")
    stream.last_request = time.monotonic()
    stream.sequence = info.get("streamSequence", stream.sequence)
    stream.is_closed = kind == "final"
    if kind == "informative":
        stream.statuses.append(text)
    else:
        stream.text = text
        stream.texts.append(text)


def _check_stream_is_ready(stream: Stream) -> None:
    if stream.is_canceled:
        raise stream_not_allowed("Content stream was canceled by user")
    if stream.is_closed:
        raise stream_not_allowed("Content stream is not allowed on an already completed streamed message")
    if is_expired(stream):
        raise stream_not_allowed("Content stream finished due to exceeded streaming time.")
    if time.monotonic() - stream.last_request < 0.99:
        raise Refused(429, "Throttled", "API calls quota exceeded", 1)
