"""Add what controls, observed reuse and withdrawn statuses need, and move four JSON files into tables."""

import json
import re
import time
from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

JSON = sa.JSON(none_as_null=True)
COLUMNS = {
    "gates": {"jobs_digest": sa.String, "against": JSON, "user": sa.String, "withdrawn": sa.String},
    "attempts": {"tests": JSON, "reads_digest": sa.String},
    "cells": {"base_key": sa.String, "not_reused": sa.String, "ruling": JSON},
}


def upgrade() -> None:
    op.execute("UPDATE runs SET state = 'unreached' WHERE state = 'done' AND plan IS NOT NULL")
    op.execute("UPDATE runs SET state = 'lost' WHERE state = 'started' AND json_extract(progress, '$.lost')")
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_index("cells_by_step", "cells", ["target", "job"])
    op.create_table(
        "blobs",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "acceptances",
        sa.Column("cell_id", sa.Integer(), sa.ForeignKey("cells.id"), primary_key=True),
        sa.Column("who", sa.String(), nullable=False),
        sa.Column("why", sa.String(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
    )
    state = Path(str(op.get_bind().engine.url.database)).parent
    _move_notes(state)
    _move_posts(state)
    _stop_unsound_reuse()


def _move_notes(state: Path) -> None:
    notes = op.create_table(
        "notes",
        sa.Column("topic", sa.String(), primary_key=True),
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("value", JSON),
        sa.Column("written", sa.Double(), nullable=False),
    )
    rows = [
        {"topic": topic, "key": key, "value": value, "written": written}
        for topic in ("waiting", "dropped")
        for key, (written, value) in _read(state / f"cron/{topic}.json").items()
    ]
    rows += [
        {"topic": "log size", "key": gate, "value": size, "written": time.time()}
        for gate, size in _read(state / "runs/sizes.json").items()
    ]
    op.bulk_insert(notes, rows)


def _move_posts(state: Path) -> None:
    """The file knew each post by the time at which its gate was started."""
    op.create_table(
        "posted",
        sa.Column("place", sa.String(), primary_key=True),
        sa.Column("gate_id", sa.Integer(), sa.ForeignKey("gates.id"), nullable=False),
        sa.Column("told", sa.String(), nullable=False, index=True),
    )
    insert = sa.text(
        "INSERT INTO posted SELECT :place, id,"
        " CASE WHEN created < :asked THEN 'left out' WHEN verdict = 'pass' THEN 'pass' ELSE 'other' END"
        " FROM gates WHERE created <= :asked ORDER BY id DESC LIMIT 1"
    )
    for place, (_, asked) in _read(state / "posted.json").items():
        op.get_bind().execute(insert, {"place": place, "asked": asked})


def _stop_unsound_reuse() -> None:
    """A cell with no key still reports its verdict, and answers no later gate."""
    # Nobody saw what these builds read. The result stays in use from the tree that it was measured on.
    op.execute("UPDATE cells SET key = NULL WHERE reused_by IS NOT NULL")
    # A build in kept folders may have missed a change.
    op.execute(
        "UPDATE cells SET key = NULL WHERE job IS NULL AND EXISTS (SELECT 1 FROM gates WHERE gates.id = cells.gate_id"
        """ AND json_array_length(settings, '$.targets."' || cells.target || '".build.keep'))"""
    )
    rescored = "SELECT id, result_json FROM attempts WHERE result_json LIKE '%own scorer gives%'"
    for attempt, result in op.get_bind().execute(sa.text(rescored)).all():
        scores = re.findall(r"own scorer gives \w+ ([\d.]+), and train's gives ([\d.]+)", result)
        if any(float(claimed) - float(found) > 0.5 for claimed, found in scores):
            op.execute(f"UPDATE cells SET key = NULL WHERE attempt_id = {attempt}")


def _read(path: Path) -> dict:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
