"""Remember what train has said, so that it does not say it again."""

import time
from typing import Literal

from sqlalchemy import delete

from orchestrator.evidence.database import Database
from orchestrator.evidence.models import Note

Topic = Literal["waiting", "dropped"]
Value = str | float | None

_FORGET_AFTER = 90 * 86400


class AlreadySaid:
    def __init__(self, db: Database, topic: Topic) -> None:
        self._db, self._topic = db, topic

    def get(self, key: str) -> Value:
        with self._db.read() as session:
            note = session.get(Note, (self._topic, key))
        return note.value if note else None

    def set(self, key: str, value: Value) -> bool:
        """Returns whether that is news."""
        with self._db.write() as session:
            note = session.get(Note, (self._topic, key))
            if (note.value if note else None) == value:
                return False
            session.merge(Note(topic=self._topic, key=key, value=value, written=time.time()))
            session.execute(delete(Note).where(Note.topic == self._topic, Note.written < time.time() - _FORGET_AFTER))
        return True
