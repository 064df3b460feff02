from tests.production.chaos import chaos


async def test_nothing_is_lost_repeated_or_interleaved_while_replicas_and_the_database_fail(tmp_path):
    report = await chaos(tmp_path, conversations=30, faults=["kill", "restart", "pause"], seed=1)

    assert report.problems == []
    assert report.takeovers and report.endings["answered"] >= 30
    assert "done" in report.writes.values()
