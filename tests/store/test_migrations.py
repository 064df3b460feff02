from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from trunkline.store.database import make_engine
from trunkline.store.upgrade import migrate, revisions, version_table, whole_schema


def test_the_migrations_make_the_schema_that_a_new_database_gets(database_url):
    with make_engine(database_url).begin() as connection:
        migrate(connection)
        context = MigrationContext.configure(connection, opts={"version_table": version_table.name})

        assert compare_metadata(context, whole_schema()) == []
        assert connection.scalar(select(version_table)) == revisions()[-1]
