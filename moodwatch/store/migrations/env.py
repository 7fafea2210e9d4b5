"""Alembic's entry point. It runs inside the caller's transaction, so an upgrade is all or nothing."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="moodwatch_schema")
context.run_migrations()
