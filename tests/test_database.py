"""The schema and its migrations."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orchestrator.errors import TrainError
from orchestrator.evidence.database import Database
from orchestrator.evidence.models import Base
from orchestrator.evidence.queries import gate_by_id
from orchestrator.report.comment import comment
from orchestrator.report.document import document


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


@pytest.mark.parametrize("dump", sorted((Path(__file__).parent / "stores").glob("*.sql")), ids=lambda path: path.stem)
def test_what_a_release_stored_still_opens_whole(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "train.sqlite")) as connection:
        connection.executescript(dump.read_text())
    with Database(tmp_path).read() as session:
        gates = [gate_by_id(session, number) for number in (1, 2, 3)]
        broken, measured, reused = (document(session, gate) for gate in gates)
        assert list(gates[0].settings.targets) == ["strix"]
    assert [report.verdict for report in (broken, measured, reused)] == ["fail", "pass", "pass"]
    assert "kernels/strix-hip/common/embed.cu" in comment(None, broken)
    assert "**50/50, 50/50, 18.7 s/turn**" in comment(None, measured)
    assert reused.targets[0].gates[0].reused_from.gate == 2
