"""What chat clients ask a model on the side, such as a title for the conversation. No agent may hear of it.

Only a client's own template counts, or a request that plainly asks for nothing else. In doubt, it is real.
"""

import re
from collections.abc import Sequence

import orjson

from trunkline.core.askers import Asker
from trunkline.core.events import Json, Turn
from trunkline.core.requests import new_id
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.hub import Hub

TITLE_WORDS = 6
NEEDS_A_MODEL = "This takes a language model, and the hub has none."

_HEAD = 600
# The first words of clients' templates. Each stands at the start of the message or of the system message.
_OPENINGS = (
    # Open WebUI: an emoji, merged answers, a summary, an older title, and memories.
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
    "### Task:\nSummarize the conversation history that will be compacted",
    "Create a concise, 3-5 word title with an emoji as a title for the",
    "You are Open WebUI's private memory reviewer",
    # LibreChat: titles and summaries.
    "Provide a concise, 5-word-or-less title for the conversation, using title case",
    "Analyze this conversation and provide:\n1. The detected language",
    "Please generate a concise title (max 40 characters) for a conversation",
    "Hold on, before you continue I need you to write me a checkpoint",
    "Hold on again, update your checkpoint",
    # LobeChat: titles, summaries, search queries, translations, emoji, languages, names, tags, descriptions.
    "You are a professional conversation summarizer. Generate a concise title",
    "You're an assistant who's good at extracting key takeaways from conversations",
    "Given the following conversation and a follow-up question, rephrase",
    "You are a summarization expert. Generate a concise summary from the provided text chunk",
    "You are an emoji expert who selects the most appropriate emoji",
    "你是一名精通全世界语言的语言专家",
    "你是一名擅长起名的起名大师",
    "你是一名擅长会话标签总结的助理",
    "你是一名擅长技能总结的助理",
    # NextChat, Cherry Studio and Continue.
    "Summarize the discussion briefly in 200 words or less",
    "Summarize our discussion briefly in 200 words or less",
    "使用四到五个字直接返回这句话的简要主题",
    "Summarize the conversation into a title in",
    "Given the following... please reply with a title for the chat",
)
_OPEN_WEBUI_TASK = re.compile(
    r"### Task:\s+(Generate (a concise(, 3-5 word)? title (with an emoji )?summarizing|1-3 broad tags"
    r"|a detailed prompt for a[mn] image)|Predict 3-5 useful messages|Suggest 3-5 relevant follow-up"
    r"|Analyze the chat history to determine the necessity|You are an autocompletion system)"
)
_SYSTEM_TEMPLATES = (
    "Your task is to choose and return the correct tool(s) from the list of available tools",
    "Output ONLY the translated text, no explanations or additional context\n- Preserve technical terms",
)

_THE_CHAT = r"(the|this|our) ((following|above|whole|current) )?(conversation|chat)( history| above| below)?"
_QUALITIES = r"([\w-]+,? ){0,7}?"
_ASKS_FOR_A_TITLE = re.compile(
    rf"(based on {_THE_CHAT}, )?(please )?("
    rf"(generate|write|create|make|provide|suggest) {_QUALITIES}title (for|of|summari[sz]ing) {_THE_CHAT}"
    rf"|(generate|suggest) {_QUALITIES}follow-up questions (for|on) {_THE_CHAT}"
    rf"|(give {_THE_CHAT}|(summari[sz]e|sum up) {_THE_CHAT} (into|as|in)) an? {_QUALITIES}(title|name)"
    # Whatever follows may only say how. A name, a number or another action makes it a real request.
    r")( between (a|the) user and \w+ \w+( assistant)?)?( \([^)\n]*\))?"
    r"(,? (using|without|within|in \w+ words|of [\w-]+ words)\b((?! and )[^.\n])*)?"
    r"(?:[.:\n]|\Z)(?!\s*(then|and|also)\b)",
    re.IGNORECASE,
)
_ASKS_FOR_MORE = re.compile(r"(then|and|after that)\b", re.IGNORECASE)
_TITLE_ROLE = re.compile(r"you are an? (\w+ ){0,3}(title generator(?! for)|titling)", re.IGNORECASE)
_ROLE = re.compile(r"\Ayou are an? [^.\n]+\.\s+", re.IGNORECASE)
_SUMMING_UP_IN_CHINESE = re.compile(r"[总總][结結].{0,30}[标標][题題]")
_SPEAKER = re.compile(r"^[^\w\n]{0,3}(?:user|human|assistant|ai)[^\w\n]{0,3}:(.*)", re.I | re.M)
_TITLE = re.compile(r"\btitle\b|a (\w+ )?name\b|[标標][题題]", re.IGNORECASE)
_NO_AGENTS = (
    "This is a request about a conversation, so you can reach no agent and take no action. "
    "Do only what it asks about the text. If it asks for an action, say that you cannot take one here."
)


def is_side_request(instructions: str, messages: Sequence[ClientMessage]) -> bool:
    text = messages[-1].text.lstrip()
    system = instructions[:_HEAD].lstrip()
    if text.startswith(("@", "\uff20")):
        return False
    if text.startswith(_OPENINGS) or system.startswith(_OPENINGS):
        return True
    if _OPEN_WEBUI_TASK.match(text) and "\n<chat_history>" in text:
        return True
    if _ASKS_FOR_A_TITLE.match(text[:_HEAD].removeprefix("### Task:\n")):
        return not _ASKS_FOR_MORE.match(text.rstrip().rpartition("\n")[2].lstrip())
    if any(message.role == "assistant" for message in messages):
        return False
    return bool(
        any(template in instructions for template in _SYSTEM_TEMPLATES)
        or _TITLE_ROLE.match(system)
        or _ASKS_FOR_A_TITLE.match(_ROLE.sub("", system))
        or _ASKS_FOR_A_TITLE.fullmatch(messages[0].text[:_HEAD].strip())
        or (_SUMMING_UP_IN_CHINESE.search(system) and _SPEAKER.match(text))
    )


async def answer_side_request(
    hub: Hub,
    user: Asker,
    instructions: str,
    messages: Sequence[ClientMessage],
    response_format: Json | None = None,
) -> Turn:
    """Answer with no agents and no thread. It counts against the user's limits."""
    await hub.count_request(user)
    if not hub.has_language_model:
        screened = await hub.side_replies.screen(user, messages)
        return Turn("", new_id(), _without_a_model(instructions, screened))
    instructions = f"{_NO_AGENTS}\n\n{instructions}".strip()
    return await hub.side_replies.ask_model(user, instructions, messages, response_format)


def _without_a_model(instructions: str, messages: Sequence[ClientMessage]) -> str:
    """A title is the conversation's first words. For any other task, there is nothing to give."""
    text = messages[-1].text
    task = text.partition("\n<chat_history>")[0]
    wants_json = text.startswith("### Task:") and "JSON" in task
    if not _TITLE.search(f"{instructions[:200]}\n{task[:200]}\n{messages[0].text[:100]}"):
        return "{}" if wants_json else NEEDS_A_MODEL
    first = text if messages[0].text.endswith(":") else messages[0].text
    said = _SPEAKER.search(first)
    title = " ".join((said[1] if said else first)[:80].split()[:TITLE_WORDS])
    return orjson.dumps({"title": title}).decode() if wants_json else title
