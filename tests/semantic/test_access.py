import pytest

from tests.semantic.library import FINANCE, NORTH, OUTREACH, ago, envelope, querying, rows, staff, unordered
from tests.support.accounts import served
from tests.support.servers import free_port, serve_asgi, until
from trunkline import Asker
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.engines.warehouse import QueryFailed

NORTHERNERS = "(SELECT id FROM members WHERE branch = 'north')"


async def test_two_askers_get_their_own_definitions_and_numbers(library):
    count = "SELECT COUNT(DISTINCT member_id) FROM loans WHERE lent_at >"
    outreach, finance = [await library.query(who, metrics=["active_members"]) for who in (OUTREACH, FINANCE)]

    assert rows(outreach) == library.sql(f"{count} '{ago(10)}'")
    assert rows(finance) == library.sql(f"{count} '{ago(90)}' AND fee > 0")
    assert rows(outreach) != rows(finance)
    assert envelope(finance)["semantics"] == [
        {"term": "active member", "definition": "paid a fee within 90 days", "scope": "finance"}
    ]
    assert "For outreach, “active member” means: borrowed within 10 days." in outreach.text


async def test_a_definition_counts_back_from_the_end_of_the_period(library):
    day = ago(40)[:10]
    answer = await library.query(metrics=["active_members"], period=f"as of {day}")
    window = f"lent_at >= '{ago(49)[:10]}' AND lent_at < '{ago(39)[:10]}'"
    assert rows(answer) == library.sql(f"SELECT COUNT(DISTINCT member_id) FROM loans WHERE {window}")
    assert f"ends on {day}" in answer.text


async def test_a_row_filter_holds_for_every_table(library):
    answer = await library.query(NORTH, metrics=["members", "loans", "copies", "fines", "titles"])
    loans = f"FROM loans WHERE member_id IN {NORTHERNERS}"
    assert unordered(rows(answer)) == unordered(
        library.sql(
            f"""SELECT 6, (SELECT COUNT(*) {loans}),
            (SELECT SUM(copies) FROM loan_items WHERE loan_id IN (SELECT id {loans})),
            (SELECT SUM(amount) FROM fines WHERE note <> 'waived' AND member_id IN {NORTHERNERS}), 9"""
        )
    )
    assert envelope(answer)["governance"]["flags"] == ["row-filtered"]
    assert "only the rows for your branch, north" in answer.text


async def test_an_open_table_is_no_way_around_a_row_filter(library):
    answer = await library.query(NORTH, metrics=["titles"], by=["branch"])
    assert {branch for branch, _ in rows(answer)} - {None} == {"north"}


async def test_a_hidden_value_is_not_offered_or_counted(library):
    answer = await library.query(
        NORTH, metrics=["loans"], filters=[{"dimension": "branch", "values": ["south"]}]
    )
    assert answer.text.startswith("No row that you may see has the branch “south”.")
    assert "Old Town" not in answer.text


async def test_without_what_a_rule_needs_there_is_no_answer(library):
    for asker, metric, reason in [
        (Asker("pseudonym"), "titles", "was not told who you are"),
        (
            Asker("m", role="member", attributes={"role": "staff", "team": "finance"}),
            "titles",
            "only for the role",
        ),
        (staff(team="desk"), "loans", "your account has no branch"),
        (staff(team="desk", branch=""), "fines", "your account has no branch"),
        (staff(team="audit"), "active_members", "depends on your team"),
    ]:
        answer = await library.query(asker, metrics=[metric])
        assert reason in answer.text
        assert not answer.sources


async def test_an_attribute_is_bound_and_never_read_as_sql(library):
    assert rows(await library.query(staff(branch="north' OR '1'='1"), metrics=["loans"])) == [[0]]


def test_the_connection_cannot_write(library):
    with warehouse_at(library.url).connect(5) as connection, pytest.raises(QueryFailed, match=r"read-?only"):
        connection.rows("DELETE FROM loans RETURNING id")
    assert library.sql("SELECT COUNT(*) FROM loans") == [[90]]


async def test_a_list_of_values_shows_the_rows_of_each(library):
    answer = await library.query(staff(branch=["north", "Old Town"]), metrics=["members"], by=["branch"])
    assert rows(answer) == [["Old Town", 6], ["north", 6]]
    assert "only the rows for your branch, north and Old Town" in answer.text


async def test_any_value_of_a_list_chooses_a_definition_and_an_exemption(library):
    answer = await library.query(staff(team=["desk", "finance"]), metrics=["active_members"])
    assert "For finance, " in answer.text
    assert rows(answer) == rows(await library.query(FINANCE, metrics=["active_members"]))


async def test_an_attribute_that_matches_nothing_gives_no_confident_zero(library):
    for nothing in ([], [""]):
        answer = await library.query(staff(branch=nothing), metrics=["fees"])
        assert "your account has no branch" in answer.text
        assert not answer.sources
    assert (
        "No row at all has your branch"
        in (await library.query(staff(branch="north,south"), metrics=["fees"])).text
    )
    assert "No row at all" not in (await library.query(NORTH, metrics=["fees"], period="in 1999")).text


async def test_a_tokens_list_claim_reaches_the_row_filter_of_a_served_agent(library, openid):
    await openid.set_claims("two branches", role="staff", branches=["north", "south"])
    claims = {"role": "role", "attributes": {"branch": "branches"}}
    issuer = {"issuer": openid.url, "audience": "hub", "claims": claims}
    agent = library.agent(model=querying(metrics=["members"]))
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    config = {
        "auth": {"issuers": [issuer]},
        "agents": [{"url": url, "name": "library", "share": ["identity"]}],
    }
    async with (
        served(config) as site,
        serve_asgi(agent.app(url=url, hub=site.url, database="sqlite://"), port),
    ):
        user = site.client(await openid.jwt_for("two branches", "hub"))
        assert (await user.get("/api/me")).json()["user"]["attributes"] == {"branch": ["north", "south"]}

        async def answered():
            turn = (await user.post("/api/chat", json={"message": "@library members?"})).json()
            return turn["outcome"] == "completed" and turn["reply"]

        assert "Members: **12**" in await until(answered)


async def test_groups_count_for_the_layer_its_definitions_and_its_row_filters(library):
    layer = library.layer.replace("{team: finance}", "{role: finance}").replace(
        "equals: branch", "equals: groups"
    )
    layer = layer.replace("{team: [outreach, finance, audit], branch: null}", "{role: [finance, admin]}")

    def member(*groups):
        return Asker("ann", role="user", groups=groups)

    active = await library.query(member("staff", "finance"), layer, metrics=["active_members", "members"])
    assert envelope(active)["semantics"][0]["scope"] == "finance"
    assert [rows(active)[0][1:]] == library.sql("SELECT COUNT(*) FROM members")
    assert rows(await library.query(member("staff", "north", "admin"), layer, metrics=["members"])) == [[6]]
    assert "only for the role" in (await library.query(member("admin"), layer, metrics=["members"])).text
