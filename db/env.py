"""Alembic's entry point. train passes in its connection; see docs/architecture.md for adding a migration."""

from alembic import context

from orchestrator.evidence.models import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
