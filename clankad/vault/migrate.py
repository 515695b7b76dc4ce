"""Migrates a database to the current format, after a backup. A database in a newer format is left untouched."""

from collections.abc import Callable
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Engine

from clankad.errors import VaultTooNew, VaultTooOld, VaultUnreadable

MIGRATIONS = Path(__file__).with_name("migrations")


def upgrade(engine: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with engine.begin() as db:
        config.attributes["connection"] = db
        command.upgrade(config, "head")


def upgrade_if_needed(engine: Engine, path: Path, back_up: Callable[[], object] | None) -> None:
    with engine.connect() as db:
        revision = MigrationContext.configure(db).get_current_revision()
    scripts = ScriptDirectory(str(MIGRATIONS))
    if revision == scripts.get_current_head():
        return
    if revision is None:
        raise VaultUnreadable(f"{path} is empty or is not a Clanka database. Restore it from a backup.")
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        raise VaultTooNew(f"{path} was written by a newer Clanka. Upgrade Clanka to open it.")
    if back_up is None:
        raise VaultTooOld(f"{path} is in an older format.")
    back_up()
    upgrade(engine)
