"""The workspace's own MLflow store: one SQLite file, and the pictures beside it.

MLflow creates and writes it. Finding runs is plain SQL, as importing MLflow takes seconds and its
search takes a millisecond a run.
"""

import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from denoiselab.tracking.runs import Run
from denoiselab.workspace import atomic

_RUNS = """
    SELECT run_uuid, experiment_id, lifecycle_stage = 'active', trial.value, {}
    FROM runs JOIN tags AS trial USING (run_uuid) WHERE trial.key = 'trial' ORDER BY start_time
""".format(
    ", ".join(
        f"coalesce((SELECT value FROM tags WHERE key = '{tag}' AND tags.run_uuid = runs.run_uuid), '')"
        for tag in ("ended", "status", "workspace")
    )
)


@dataclass(frozen=True)
class Database:
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def artifacts(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def uri(self, file: Path | None = None) -> str:
        from sqlalchemy import URL

        return URL.create("sqlite", database=str(file or self.file)).render_as_string()

    def runs(self) -> dict[str, list[Run]]:
        """By trial. A lost store has none."""
        found = defaultdict(list)
        for run, experiment, active, trial, *tags in self._select(_RUNS) or []:
            found[trial].append(Run(run, str(experiment), bool(active), trial, *tags))
        return dict(found)

    def experiments(self) -> dict[str, str]:
        """Ids by name, without MLflow's empty default."""
        query = "SELECT name, experiment_id FROM experiments WHERE lifecycle_stage = 'active' ORDER BY name"
        return {name: str(id) for name, id in self._select(query) or [] if id}

    def has_moved(self) -> bool:
        return self._old_artifacts() not in (None, self.artifacts)

    def follow_move(self) -> None:
        """MLflow keeps absolute paths, and silently shows no pictures, or the original's, after a move."""
        old = self._old_artifacts()
        if old in (None, self.artifacts):
            return
        with closing(self._connect()) as connection, connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": self.artifacts},
                )

    def prepare(self) -> None:
        """Creates, rebuilds or upgrades the store. Needs the lock.

        MLflow's migrations are not atomic, so they run on a draft, which then takes the store's place.
        """
        stamp, installed = self.folder / "mlflow.version", version("mlflow").encode()
        sound = self._old_artifacts() is not None and self._select(_RUNS) is not None
        if not (sound and stamp.exists() and stamp.read_bytes() == installed):
            for abandoned in self.folder.glob(".draft-*"):
                atomic.remove(abandoned)
            with atomic.draft(self.folder) as new:
                if sound:
                    shutil.copyfile(self.file, new)
                self._migrate(new, upgrade=sound)
                if not sound:
                    self._discard()
                new.replace(self.file)
            atomic.write_file(stamp, installed)
        self.follow_move()

    def _migrate(self, file: Path, upgrade: bool) -> None:
        from mlflow.store.db.utils import _upgrade_db
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
        from sqlalchemy import NullPool, create_engine

        if upgrade:
            _upgrade_db(create_engine(self.uri(file), poolclass=NullPool))  # what `mlflow db upgrade` runs
        SqlAlchemyStore(self.uri(file), self.artifacts).engine.dispose()

    def _discard(self) -> None:
        if self.file.exists():
            self.file.replace(self.folder / "damaged.db")  # it may hold notes that the user wrote in the UI
        atomic.remove(self.folder / "mlflow.db-journal")  # SQLite would play it back into the new store

    def _old_artifacts(self) -> str | None:
        rows = self._select("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
        return rows[0][0].removesuffix("/0") if rows else None

    def _select(self, query: str) -> list[tuple] | None:
        """None when the file is missing, half made or damaged. A busy or unreadable one is an error."""
        if not self.file.exists():
            return None
        try:
            with closing(self._connect()) as connection:
                return connection.execute(query).fetchall()
        except sqlite3.DatabaseError as error:
            damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if damaged or "no such table" in str(error):
                return None
            raise

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.file.as_uri()}?mode=rw", uri=True, timeout=20)
