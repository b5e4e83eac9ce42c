"""The schema and its migrations."""

import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orchestrator.errors import TrainError
from orchestrator.evidence.database import Database
from orchestrator.evidence.models import Base


def test_the_migrations_build_the_models(tmp_path):
    with Database(tmp_path).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_newer_or_damaged_database_is_refused_untouched(tmp_path):
    path = Database(tmp_path).path
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(TrainError, match="written by a newer train"):
        Database(tmp_path)

    damaged = tmp_path / "other/train.sqlite"
    damaged.parent.mkdir()
    damaged.write_text("not a database, but longer than a header" * 5)
    with pytest.raises(TrainError, match="not a database"):
        Database(damaged.parent)
    assert damaged.read_text().startswith("not a database")
