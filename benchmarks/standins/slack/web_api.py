"""The methods of the Web API."""

import json
from collections.abc import Callable, Collection

from . import blocks as block_kit
from .blocks import MAX_MARKDOWN, Json, require
from .workspace import BOT, TEAM, Channel, File, Message, Workspace

MAX_TEXT = 40_000
MAX_UPDATED_TEXT = 4000
MAX_TASK_FIELD = 256
TASK_STATES = ("pending", "in_progress", "complete", "error")


def _parsed(value: object) -> list[Json]:
    """A form carries a list as JSON text."""
    return json.loads(value) if isinstance(value, str) else value or []


def _is_off(value: object) -> bool:
    return value in (False, "0", "false")


def _page_of(members: list, args: Json) -> Json:
    start = int(args.get("cursor") or 0)
    end = start + min(int(args.get("limit", 100)), 1000)
    cursor = str(end) if end < len(members) else ""
    return {"members": members[start:end], "response_metadata": {"next_cursor": cursor}}


class WebApi:
    def __init__(self, workspace: Workspace, scopes: Collection[str], url: str) -> None:
        self._workspace = workspace
        self._scopes = scopes
        self._url = url
        self.methods: dict[str, tuple[str | None, Callable[[Json], Json]]] = {
            "auth.test": (None, self._auth_test),
            "users.info": ("users:read", self._user_info),
            "users.lookupByEmail": ("users:read.email", self._user_by_email),
            "users.list": ("users:read", self._users),
            "conversations.history": (None, self._history),
            "conversations.replies": (None, self._history),
            "conversations.info": (None, self._channel_info),
            "conversations.members": (None, self._members),
            "conversations.open": ("im:write", self._open),
            "chat.postMessage": ("chat:write", self._post),
            "chat.postEphemeral": ("chat:write", self._post_ephemeral),
            "chat.update": ("chat:write", self._update),
            "chat.delete": ("chat:write", self._delete),
            "chat.startStream": ("chat:write", self._start_stream),
            "chat.appendStream": ("chat:write", self._append_stream),
            "chat.stopStream": ("chat:write", self._stop_stream),
            "files.info": ("files:read", self._file_info),
            "files.getUploadURLExternal": ("files:write", self._begin_upload),
            "files.completeUploadExternal": ("files:write", self._complete_upload),
        }
        """Each method's scope, and what it does."""

    def _auth_test(self, _: Json) -> Json:
        enterprise = self._workspace.enterprise_id
        names = {"team": "Sample", "team_id": TEAM, "user": "bot", "user_id": BOT, "bot_id": "B0BOT"}
        return names | ({"enterprise_id": enterprise} if enterprise else {})

    def _user_info(self, args: Json) -> Json:
        require(args.get("user") in self._workspace.users, "user_not_found")
        user = dict(self._workspace.users[args["user"]])
        if "users:read.email" not in self._scopes:
            user["profile"] = {name: value for name, value in user["profile"].items() if name != "email"}
        if _is_off(args.get("include_locale", False)):
            del user["locale"]
        return {"user": user}

    def _user_by_email(self, args: Json) -> Json:
        users = self._workspace.users.values()
        found = [it for it in users if it["profile"].get("email") == args["email"] and it["team_id"] == TEAM]
        require(found and not found[0]["deleted"], "users_not_found")
        return {"user": found[0]}

    def _channel(self, channel_id: str | None) -> Channel:
        require(channel_id in self._workspace.channels, "channel_not_found")
        channel = self._workspace.channels[channel_id]
        require(BOT in channel.members, "not_in_channel")
        return channel

    def _readable_channel(self, args: Json) -> Channel:
        channel = self._channel(args.get("channel"))
        require(f"{channel.kind}:read" in self._scopes, "missing_scope")
        return channel

    def _channel_info(self, args: Json) -> Json:
        channel = self._readable_channel(args)
        facts = {
            "id": channel.id,
            "is_im": channel.kind == "im",
            "is_mpim": channel.kind == "mpim",
            "is_private": channel.kind != "channels",
        }
        sharing = dict.fromkeys(
            ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared"), False
        )
        return {"channel": facts | sharing | channel.facts}

    def _members(self, args: Json) -> Json:
        return _page_of(sorted(self._readable_channel(args).members), args)

    def _users(self, args: Json) -> Json:
        return _page_of([user for user in self._workspace.users.values() if user["team_id"] == TEAM], args)

    def _history(self, args: Json) -> Json:
        """List the app's own messages at the top level, or in the thread of `ts`."""
        channel = self._channel(args.get("channel"))
        require(f"{channel.kind}:history" in self._scopes, "missing_scope")
        found = [
            {"ts": it.ts, "user": BOT, "blocks": it.blocks}
            for it in self._workspace.seen_by(BOT, channel.id)
            if it.thread_ts == args.get("ts") and float(it.ts) > float(args.get("oldest", 0))
        ]
        return {"messages": found[: int(args.get("limit", 100))]}

    def _open(self, args: Json) -> Json:
        require(args.get("users") in self._workspace.users, "user_not_found")
        return {"channel": {"id": self._workspace.direct(args["users"])}}

    def _new_message(self, args: Json) -> Message:
        channel = args.get("channel")
        if channel in self._workspace.users:
            channel = self._workspace.direct(channel)
        return Message(self._channel(channel).id, self._workspace.next_ts(), args.get("thread_ts"))

    def _keep(self, message: Message) -> Json:
        message.note_effects()
        self._workspace.messages[message.ts] = message
        if message.thread_ts and not message.only_for:
            self._workspace.threads.add(message.thread_ts)
        return {"channel": message.channel, "ts": message.ts}

    def write(self, message: Message, args: Json) -> Json:
        text, blocks = args.get("text") or "", _parsed(args.get("blocks"))
        require(text or blocks, "no_text")
        require(len(text) <= MAX_TEXT, "msg_too_long")
        block_kit.check(blocks)
        message.fallback = text
        message.blocks = blocks
        return self._keep(message)

    def _post(self, args: Json) -> Json:
        message = self._new_message(args)
        message.may_unfurl = not (_is_off(args.get("unfurl_links")) and _is_off(args.get("unfurl_media")))
        return self.write(message, args)

    def _post_ephemeral(self, args: Json) -> Json:
        message = self._new_message(args)
        require(args.get("user") in self._workspace.channels[message.channel].members, "user_not_in_channel")
        message.only_for = args["user"]
        # Slack takes one for a thread that has no replies yet, and never shows it.
        message.is_deleted = bool(message.thread_ts) and message.thread_ts not in self._workspace.threads
        return {"message_ts": self.write(message, args)["ts"]}

    def _lasting_message(self, args: Json) -> Message:
        channel, message = self._channel(args.get("channel")), self._workspace.messages.get(args.get("ts"))
        is_there = message and message.channel == channel.id and not message.is_deleted
        require(is_there and not message.only_for, "message_not_found")
        return message

    def _update(self, args: Json) -> Json:
        message = self._lasting_message(args)
        require(not message.stream_mode, "streaming_state_conflict")
        require(len(args.get("text", "").encode()) <= MAX_UPDATED_TEXT, "msg_too_long")
        # This method has no argument that keeps a new link from being unfurled.
        message.loads += set(block_kit.links(args)) - set(block_kit.links(message.blocks))
        return self.write(message, args)

    def _delete(self, args: Json) -> Json:
        self._lasting_message(args).is_deleted = True
        return {}

    def _start_stream(self, args: Json) -> Json:
        message = self._new_message(args)
        require(message.thread_ts, "invalid_arguments")
        if self._workspace.channels[message.channel].kind != "im":
            require(args.get("recipient_user_id"), "missing_recipient_user_id")
            require(args.get("recipient_team_id"), "missing_recipient_team_id")
        message.stream_mode = "markdown_text" if "markdown_text" in args else "chunks"
        return self._stream(message, args)

    def _append_stream(self, args: Json) -> Json:
        require(args.get("markdown_text") or args.get("chunks"), "invalid_arguments")
        return self._stream(self._lasting_message(args), args)

    def _stop_stream(self, args: Json) -> Json:
        message, closing = self._lasting_message(args), _parsed(args.get("blocks"))
        block_kit.check(closing)
        self._stream(message, args)
        message.blocks += closing
        message.stream_mode = None
        return self._keep(message)

    def _stream(self, message: Message, args: Json) -> Json:
        require(message.stream_mode, "message_not_in_streaming_state")
        modes = {"markdown_text", "chunks"} & args.keys()
        require(len(modes) < 2, "cannot_provide_both_markdown_text_and_chunks")
        require(modes <= {message.stream_mode}, "streaming_mode_mismatch")
        text, tasks = message.streamed + args.get("markdown_text", ""), {}
        blocks = [block for block in message.blocks if block["type"] != "markdown"]
        for chunk in _parsed(args.get("chunks")):
            if chunk["type"] == "blocks":
                block_kit.check(chunk["blocks"])
                blocks += chunk["blocks"]
                continue
            if chunk["type"] == "markdown_text":
                text += chunk["text"]
                continue
            require(chunk["type"] == "task_update" and chunk["status"] in TASK_STATES, "invalid_chunks")
            require(chunk["title"] and max(map(len, chunk.values())) <= MAX_TASK_FIELD, "invalid_chunks")
            tasks[chunk["id"]] = chunk
        require(len(text) <= MAX_MARKDOWN, "msg_too_long")
        message.streamed = text
        message.tasks |= tasks
        message.blocks = blocks + ([{"type": "markdown", "text": text}] if text else [])
        return self._keep(message)

    def describe(self, file: File) -> Json:
        url = f"{self._url}/files-pri/{file.id}"
        return {"id": file.id, "name": file.name, "size": file.length, "url_private": url}

    def _file_info(self, args: Json) -> Json:
        require(args.get("file") in self._workspace.files, "file_not_found")
        return {"file": self.describe(self._workspace.files[args["file"]])}

    def _begin_upload(self, args: Json) -> Json:
        require(args.get("filename") and int(args.get("length", 0)) > 0, "invalid_arguments")
        file = File(self._workspace.next_id("F"), args["filename"], int(args["length"]))
        self._workspace.files[file.id] = file
        return {"file_id": file.id, "upload_url": f"{self._url}/upload/v1/{file.id}"}

    def _complete_upload(self, args: Json) -> Json:
        files = [self._workspace.files.get(entry["id"]) for entry in _parsed(args["files"])]
        require(all(file and file.content and not file.is_shared for file in files), "file_not_found")
        if "channel_id" in args:
            channel = self._channel(args["channel_id"]).id
            message = Message(channel, self._workspace.next_ts(), args.get("thread_ts"), files=files)
            message.fallback = args.get("initial_comment", "")
            self._keep(message)
        for file in files:
            file.is_shared = True
        return {"files": [self.describe(file) for file in files]}
