from sqlalchemy import Column, Table, Text

from trunkline.store.schema import metadata

# Its one row tells an earlier release, which cannot know later migrations, whether it may use the database.
compatibility = Table("compatibility", metadata, Column("oldest_revision", Text, primary_key=True))
