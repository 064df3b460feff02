"""What the second release adds to the schema."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from trunkline.store.search import folded_copy

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("compatibility", sa.Column("oldest_revision", sa.Text(), primary_key=True))
    _extend_usage()
    op.add_column("turns", sa.Column("parent_id", sa.Text()))
    op.add_column("calls", sa.Column("relay", sa.Text()))
    _extend_approvals()
    _prepare_erasure()
    op.drop_column("threads", "has_files")
    _prepare_search()
    op.add_column("cards", sa.Column("kind", sa.Text(), nullable=False, server_default="a2a"))
    op.add_column("cards", sa.Column("proposed", sa.LargeBinary()))
    op.add_column("buckets", sa.Column("drawn_at", sa.Double()))
    _add_groups()
    _add_user_spending()
    _prepare_offboarding()
    _add_agent_tests()
    _add_alerts()
    _add_messaging()
    _add_feedback()


def _add_feedback() -> None:
    def create_for_turns(name: str, listed_by: str, *columns: sa.Column[Any]) -> None:
        op.create_table(
            name,
            sa.Column("turn_id", sa.Text(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
            sa.Column("thread_id", sa.Text(), nullable=False),
            sa.Column("tenant", sa.Text(), nullable=False),
            *columns,
            sa.Column(listed_by, sa.Double(), nullable=False),
        )
        op.create_index(f"ix_{name}_thread_id", name, ["thread_id"])
        op.create_index(f"ix_{name}_tenant_{listed_by}", name, ["tenant", listed_by])

    create_for_turns(
        "feedback",
        "rated",
        sa.Column("rating", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("answered", sa.Double(), nullable=False),
    )
    create_for_turns("cases", "created", sa.Column("settings", sa.Text(), nullable=False))
    op.create_table(
        "messaging_thumbs",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("thread_id", sa.Text(), sa.ForeignKey("threads.id", ondelete="CASCADE"), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
    )
    op.create_index("ix_messaging_thumbs_thread_id", "messaging_thumbs", ["thread_id"])


def _prepare_offboarding() -> None:
    op.add_column("users", sa.Column("user_name", sa.Text()))
    op.add_column("users", sa.Column("profile", sa.Text()))
    op.create_index("ix_users_tenant_user_name", "users", ["tenant", "user_name"], unique=True)
    op.add_column("users", sa.Column("directory_id", sa.Text()))
    op.add_column("users", sa.Column("object_id", sa.Text()))
    op.create_index("ix_users_tenant_object_id", "users", ["tenant", "object_id"])
    op.add_column("users", sa.Column("disabled_by_admin", sa.Boolean()))
    op.execute("UPDATE users SET disabled_by_admin = disabled")
    op.add_column("users", sa.Column("password_login", sa.Text()))
    op.execute("UPDATE users SET password_login = login WHERE password_hash IS NOT NULL")
    op.add_column("removed_users", sa.Column("email", sa.Text()))
    for column in ("subject", "object_id"):
        op.add_column("removed_users", sa.Column(column, sa.Text()))
        op.create_index(f"ix_removed_users_{column}", "removed_users", [column])
    op.add_column("passes", sa.Column("valid_until", sa.Double()))
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due", sa.Double()),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("user_id", sa.Text()),
        sa.Column("thread_id", sa.Text()),
        sa.Column("problem", sa.Text()),
        sa.Column("failed", sa.Double()),
    )
    for column in ("due", "user_id", "thread_id"):
        op.create_index(f"ix_outbox_{column}", "outbox", [column])


def _add_messaging() -> None:
    def key(name: str, *foreign: sa.ForeignKey) -> sa.Column[str]:
        return sa.Column(name, sa.Text(), *foreign, primary_key=True)

    def text(name: str, *foreign: sa.ForeignKey) -> sa.Column[str]:
        return sa.Column(name, sa.Text(), *foreign, nullable=False)

    op.create_table(
        "messaging_links",
        *map(key, ("door", "person")),
        text("user_id", sa.ForeignKey("users.id", ondelete="CASCADE")),
        *map(text, ("method", "name", "address")),
        sa.Column("created", sa.Double(), nullable=False),
    )
    op.create_table(
        "messaging_conversations",
        key("thread_id", sa.ForeignKey("threads.id", ondelete="CASCADE")),
        sa.Column("key", sa.Text()),
        *map(text, ("door", "person", "address")),
        sa.Column("is_open", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "messaging_channels",
        *map(key, ("tenant", "door", "channel")),
        text("name"),
        sa.Column("opened", sa.Double(), nullable=False),
    )
    op.create_table(
        "messaging_prompts",
        key("approval_id", sa.ForeignKey("approvals.id", ondelete="CASCADE")),
        *map(key, ("door", "user_id")),
        text("sealed"),
    )
    op.create_table(
        "messaging_jobs",
        key("id"),
        *(sa.Column(name, sa.Text()) for name in ("message_id", "queue", "sealed")),
        sa.Column("created", sa.Double(), nullable=False),
    )
    op.create_index("ix_messaging_links_user_id", "messaging_links", ["user_id"])
    op.create_index("ix_messaging_conversations_key", "messaging_conversations", ["key"], unique=True)
    op.create_index("ix_messaging_conversations_person", "messaging_conversations", ["person"])
    op.create_index("ix_messaging_jobs_queue", "messaging_jobs", ["queue"])
    op.create_index("ix_messaging_jobs_created", "messaging_jobs", ["created"])


def _add_alerts() -> None:
    op.create_table(
        "alerts",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("seen", sa.Double(), nullable=False),
    )


def _add_agent_tests() -> None:
    op.create_table(
        "agent_tests",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("agent_key", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("cause", sa.Text()),
    )


def _add_groups() -> None:
    op.create_table(
        "groups",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text()),
        sa.Column("created", sa.Double(), nullable=False),
    )
    op.create_index("ix_groups_tenant_name", "groups", ["tenant", "name"], unique=True)
    op.create_table(
        "memberships",
        sa.Column("user_id", sa.Text(), sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("group_id", sa.Text(), sa.ForeignKey("groups.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("claimed", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_memberships_group_id", "memberships", ["group_id"])


def _add_user_spending() -> None:
    table = op.create_table(
        "user_spending",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("month", sa.Text(), primary_key=True),
        sa.Column("user_id", sa.Text(), primary_key=True),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
    )
    start = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    used = sa.text(
        """SELECT tenant, user_id, sum(input_tokens + output_tokens) FROM usage
        WHERE at >= :start GROUP BY tenant, user_id"""
    )
    totals: Counter[tuple[str, str]] = Counter()
    for tenant, user_id, tokens in op.get_bind().execute(used, {"start": start.timestamp()}):
        totals[tenant or "", user_id.partition("/")[0]] += tokens
    rows = [
        {"tenant": tenant, "month": f"{start:%Y-%m}", "user_id": account, "tokens": tokens}
        for (tenant, account), tokens in totals.items()
    ]
    op.bulk_insert(table, rows)


def _prepare_erasure() -> None:
    op.create_table("deleted_bookmarks", sa.Column("digest", sa.Text(), primary_key=True))
    for table in ("memories", "actions"):
        op.add_column(table, sa.Column("thread_id", sa.Text()))
        op.create_index(f"ix_{table}_thread_id", table, ["thread_id"])
    op.create_table(
        "removed_users",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("removed", sa.Double(), nullable=False),
        sa.Column("erased", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_removed_users_erased", "removed_users", ["erased"])
    # A deletion during a turn could leave text behind. Its thread comes back hidden, to be erased again.
    op.execute(
        """INSERT INTO threads (id, tenant, user_id, title, length, has_files, created, updated)
        SELECT DISTINCT thread_id, '', '', '', 0, false, 0, 0 FROM calls
        WHERE errors IS NOT NULL AND NOT EXISTS (SELECT 1 FROM threads WHERE threads.id = calls.thread_id)"""
    )


def _prepare_search() -> None:
    op.add_column("turns", sa.Column("folded_message", sa.Text()))
    op.add_column("turns", sa.Column("folded_reply", sa.Text()))
    connection = op.get_bind()
    page = sa.text("SELECT id, message, reply FROM turns WHERE id > :after ORDER BY id LIMIT 1000")
    store = sa.text("UPDATE turns SET folded_message = :message, folded_reply = :reply WHERE id = :id")
    after = ""
    while rows := connection.execute(page, {"after": after}).all():
        copies = [
            {"id": id, "message": folded_copy(message), "reply": folded_copy(reply)}
            for id, message, reply in rows
        ]
        if needed := [copy for copy in copies if copy["message"] or copy["reply"]]:
            connection.execute(store, needed)
        after = rows[-1].id


def _extend_approvals() -> None:
    op.add_column("actions", sa.Column("snapshot", sa.Text()))
    op.add_column("actions", sa.Column("fingerprint", sa.Text()))
    op.add_column("actions", sa.Column("labels", sa.Text()))
    op.add_column("approvals", sa.Column("outcome", sa.Text()))
    op.add_column("approvals", sa.Column("reason", sa.Text()))
    op.add_column("turns", sa.Column("tool_calls", sa.Text()))


def _extend_usage() -> None:
    op.add_column("usage", sa.Column("cached_tokens", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("lists_turn", sa.Boolean(), nullable=False, server_default=sa.true()))
    # A turn that used several models has a row for each, and only one may list it.
    op.execute(
        """UPDATE usage SET lists_turn = false WHERE (turn_id, model) IN (
            SELECT turn_id, model FROM (
                SELECT turn_id, model, row_number() OVER (PARTITION BY turn_id ORDER BY model) AS n FROM usage
            ) AS numbered WHERE n > 1)"""
    )
