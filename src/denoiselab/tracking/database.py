"""The file of the workspace's own MLflow store. Everything that MLflow's public client cannot do is here.

That is: to notice a change without importing MLflow, to replace the file safely, and to follow a move,
which takes SQL on MLflow's own tables. pyproject.toml allows only the MLflow that this is tested with.
"""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from denoiselab.settings.fingerprint import digest
from denoiselab.workspace import atomic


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

    def state(self) -> str:
        """Changes with every write, as SQLite counts them in the file's header, and with a move."""
        if not self.file.exists():
            return ""
        with self.file.open("rb") as file:
            return digest([file.read(100).hex(), self.file.stat().st_size, self.artifacts])

    def prepare(self) -> None:
        """Creates, rebuilds or upgrades the store. Needs the lock.

        MLflow's migrations are not atomic, so they run on a draft, which then takes the store's place.
        """
        from mlflow import MlflowClient, db

        stamp, installed = self.folder / "mlflow.version", version("mlflow").encode()
        sound = self._stored_artifacts() is not None
        if not (sound and stamp.exists() and stamp.read_bytes() == installed):
            for abandoned in self.folder.glob(f"{atomic.DRAFT}*"):
                atomic.remove(abandoned)
            with atomic.draft(self.folder) as new:
                if sound:
                    shutil.copyfile(self.file, new)
                    db.upgrade([self.uri(new)], standalone_mode=False)  # the command `mlflow db upgrade`
                else:
                    MlflowClient(self.uri(new))
                    self._disconnect(new)
                    self._discard()
                new.replace(self.file)
            atomic.write_file(stamp, installed)
        self._follow_move()
        self._disconnect(self.file)

    def copy_from(self, original: Path) -> None:
        """Makes this a copy of any store in SQLite, since MLflow may write to a file that it opens."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(f"{original.as_uri()}?mode=ro", uri=True, timeout=20)) as source:
            source.execute("SELECT run_uuid FROM runs LIMIT 1")  # or it is no store of MLflow's
            with closing(sqlite3.connect(self.file)) as copy:
                source.backup(copy)
        if original.with_name("mlflow.version").exists():  # a workspace's, which may have been moved
            (self.folder / "artifacts").symlink_to(original.with_name("artifacts"))
            shutil.copy(original.with_name("mlflow.version"), self.folder)
            self.prepare()

    def _disconnect(self, file: Path) -> None:
        """MLflow pools its connections, and an earlier one may lead to a file that has been replaced.

        Its public option for no pool makes recording take 60 % longer. It also remembers where each run's
        artifacts lie, by the run's id alone, which a store shares with its copies.
        """
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
        from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

        _artifact_repos_cache.clear()
        SqlAlchemyStore._get_or_create_engine(self.uri(file)).dispose()

    def _discard(self) -> None:
        if self.file.exists():
            self.file.replace(self.folder / "damaged.db")  # it may hold notes that the user wrote in the UI
        atomic.remove(self.folder / "mlflow.db-journal")  # SQLite would play it back into the new store

    def _follow_move(self) -> None:
        """MLflow keeps absolute paths, and silently shows no pictures, or the original's, after a move."""
        old = self._stored_artifacts()
        if old == self.artifacts:
            return
        with closing(self._connect()) as connection, connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old, "new": self.artifacts},
                )

    def _stored_artifacts(self) -> str | None:
        """None when the file is missing, half made or damaged. A busy or unreadable one is an error."""
        if not self.file.exists():
            return None
        try:
            with closing(self._connect()) as connection:
                query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
                row = connection.execute(query).fetchone()
        except sqlite3.DatabaseError as error:
            damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if damaged or "no such table" in str(error):
                return None
            raise
        return row and row[0].removesuffix("/0")

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.file.as_uri()}?mode=rw", uri=True, timeout=20)
