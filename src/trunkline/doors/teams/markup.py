"""What a user wrote, without Teams' markup."""

import re
from html import escape, unescape
from html.parser import HTMLParser

from microsoft_teams.api.activities.message.message import MessageActivity
from microsoft_teams.api.models.entity.mention_entity import MentionEntity

# Each open element copies the text within it, so deeper ones are read as plain text.
MAX_DEPTH = 50

_MENTION = re.compile(r"<at(?: [^<>]*)?>([^<>]*)</at>")
_QUOTED = re.compile(r'<quoted messageId="([^"<>]*)"\s*/?>')
# Teams escapes only these, and a wider reading would spoil a URL such as `?a=1&copy=2`.
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#39);")
# Python's parser raises at a section that it does not know, and at a reference with very many digits.
_UNREADABLE = re.compile(r"<!\[|&#\d{8}")
_BLANK_LINES = re.compile(r"\n{3,}")
_LINE_TAGS = ("p", "div", "li", "tr", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "table")
_REPLY_TYPE = "schema.skype.com/Reply"


def written_text(activity: MessageActivity) -> str:
    """Prefer the HTML copy, since the plain one drops links' addresses, lists and tables."""
    bot_names = _bot_names(activity)
    copies = [item.content for item in activity.attachments or [] if item.content_type == "text/html"]
    if copies and isinstance(copies[0], str):
        text = _Reader(bot_names).read(copies[0])
    elif activity.text_format == "xml" or _REPLY_TYPE in activity.text:
        text = _Reader(bot_names).read(activity.text)
    else:
        text = _MENTION.sub(lambda found: _mention(unescape(_readable(found[1])), bot_names), activity.text)
        text = _ENTITY.sub(lambda found: unescape(found[0]), _QUOTED.sub("", text))
    text = text.replace("\xa0", " ").replace("\r\n", "\n").strip()
    quotes = [entity.quoted_reply for entity in activity.get_quoted_messages()]
    unseen = [quote for quote in quotes if quote.preview and _quote(quote.preview)[2:] not in text]
    return "\n\n".join([*(_quote(f"{each.sender_name or ''}: {each.preview}") for each in unseen), text])


def _bot_names(activity: MessageActivity) -> set[str]:
    """Teams may mark each word of a name as a mention of its own."""
    mentions = [entity for entity in activity.entities or [] if isinstance(entity, MentionEntity)]
    ours = [entity for entity in mentions if entity.mentioned.id == activity.recipient.id]
    names = (name for entity in ours for name in _MENTION.findall(entity.text or ""))
    return {unescape(_readable(name)).strip() for name in names}


def _mention(name: str, bot_names: set[str]) -> str:
    """A colleague's name gets no `@`, which would address an agent."""
    return "" if name.strip() in bot_names else name


def _readable(html: str) -> str:
    return _UNREADABLE.sub(lambda found: escape(found[0]), html)


def _quote(text: str) -> str:
    return f"> {' '.join(text.split())}"


class _Reader(HTMLParser):
    """Turns the HTML of Teams' editor into Markdown. Emphasis is dropped, so that a command still reads."""

    def __init__(self, bot_names: set[str]) -> None:
        super().__init__()
        self._bot_names = bot_names
        self._open: list[tuple[str, dict[str, str | None], list[str]]] = [("", {}, [])]

    def read(self, html: str) -> str:
        self.feed(_readable(html))
        self.close()
        while len(self._open) > 1:
            self._close_last()
        return _BLANK_LINES.sub("\n\n", "".join(self._open[0][2]))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "br":
            self._write("\n")
        elif tag == "img":
            self._write(attributes.get("alt") or "" if "Emoji" in (attributes.get("itemtype") or "") else "")
        elif len(self._open) <= MAX_DEPTH:
            self._open.append((tag, attributes, []))

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open[-1][0]:
            self._close_last()

    def handle_data(self, data: str) -> None:
        is_layout = data.isspace() and "\n" in data and self._open[-1][0] not in ("pre", "code")
        if not is_layout:
            self._write(data)

    def _write(self, text: str) -> None:
        self._open[-1][2].append(text)

    def _close_last(self) -> None:
        tag, attributes, parts = self._open.pop()
        text = self._as_markdown(tag, attributes, "".join(parts))
        if tag in (*_LINE_TAGS, "pre"):
            before = self._open[-1][2]
            gap = "\n" if before and not before[-1].endswith("\n") else ""
            text = gap + text.removesuffix("\n") + "\n"
        self._write(text)

    def _as_markdown(self, tag: str, attributes: dict[str, str | None], text: str) -> str:
        parent, _, siblings = self._open[-1]
        if tag == "at" or (attributes.get("itemtype") or "").endswith("/Mention"):
            return _mention(text, self._bot_names)
        if attributes.get("itemprop") == "mri":  # The author of a quoted message.
            return f"{text}:"
        match tag:
            case "a" if (url := attributes.get("href")) and url.removeprefix("mailto:") != text.strip():
                return f"[{text}]({url})"
            case "emoji":
                return attributes.get("alt") or text
            case "blockquote":
                return f"{_quote(text)}\n\n"
            case "li":
                return f"{len(siblings) + 1}. {text}" if parent == "ol" else f"- {text}"
            case "td" | "th":
                return f"| {' '.join(text.split())} "
            case "tr":
                return f"{text}|"
            case "pre":
                return f"```\n{text}\n```"
            case "code" if parent != "pre":
                return f"`{text}`"
        return text
