from alembic import context

from trunkline.store.upgrade import version_table

connection = context.config.attributes["connection"]
context.configure(connection=connection, version_table=version_table.name, render_as_batch=True)
context.run_migrations()
