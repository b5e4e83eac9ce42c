"""Give unreached and lost runs states of their own, and move four JSON files into one table."""

import json
import time
from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

FILES = {"posted": "posted.json", "waiting": "cron/waiting.json", "dropped": "cron/dropped.json"}


def upgrade() -> None:
    op.execute("UPDATE runs SET state = 'unreached' WHERE state = 'done' AND plan IS NOT NULL")
    op.execute("UPDATE runs SET state = 'lost' WHERE state = 'started' AND json_extract(progress, '$.lost')")
    notes = op.create_table(
        "notes",
        sa.Column("topic", sa.String(), primary_key=True),
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("value", sa.JSON(none_as_null=True)),
        sa.Column("written", sa.Double(), nullable=False),
    )
    state = Path(str(op.get_bind().engine.url.database)).parent
    rows = [
        {"topic": topic, "key": key, "value": value, "written": written}
        for topic, name in FILES.items()
        for key, (written, value) in _read(state / name).items()
    ]
    rows += [
        {"topic": "log size", "key": gate, "value": size, "written": time.time()}
        for gate, size in _read(state / "runs/sizes.json").items()
    ]
    op.bulk_insert(notes, rows)


def _read(path: Path) -> dict:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
