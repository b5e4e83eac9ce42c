"""Open the database, shared by any number of controllers, and bring its schema up to date."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text
from sqlalchemy.orm import Session

from orchestrator.contract.files import locked
from orchestrator.errors import TrainError
from orchestrator.resources import SHIPPED

FILE_NAME = "train.sqlite"
MIGRATIONS = SHIPPED / "db"


class Database:
    def __init__(self, state: Path) -> None:
        self.path = state / FILE_NAME
        self.engine = _engine(self.path)
        # Closing folds the write-ahead log in, so that the one file can be copied alone.
        weakref.finalize(self, self.engine.dispose)
        with self._explained():
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._explained(), Session(self.engine, autoflush=False, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Takes the write lock at once, so that controllers queue instead of failing. Keep it short."""
        engine = self.engine.execution_options(begin="BEGIN IMMEDIATE")
        with self._explained(), Session(engine, expire_on_commit=False) as session, session.begin():
            yield session

    def _migrate(self) -> None:
        """Alembic is slow to import, so the revision is checked without it: a migration's file starts with its id."""
        known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
        with locked(self.path.with_suffix(".lock")):
            with self.engine.connect() as connection:
                exists = connection.scalar(text("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"))
                revision = connection.scalar(text("SELECT version_num FROM alembic_version")) if exists else None
            if revision == known[-1]:
                return
            if revision and revision not in known:
                raise TrainError(f"{self.path} was written by a newer train. Upgrade train.")
            from alembic import command, config

            settings = config.Config()
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            with self.engine.begin() as connection:
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exc.DatabaseError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            fix = "Check the file and its disk; running boxes keep their results for `train resume`."
            raise TrainError(f"Cannot use {self.path}: {cause}. {fix}") from error


def _engine(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": 300, "isolation_level": None}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))

    return engine
