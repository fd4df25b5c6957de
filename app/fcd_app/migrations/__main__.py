"""Writes the next migration from the difference between the tables and the last one."""

import sys
import tempfile

from alembic import command

from fcd.storage.database import Database
from fcd_app.migrations import LATEST, bring_up_to_date, configuration

with tempfile.TemporaryDirectory() as folder:
    database = Database(f"sqlite:///{folder}/scratch.db")
    bring_up_to_date(database)
    with database.engine.connect() as connection:
        following = f"{int(LATEST) + 1:04}"
        command.revision(
            configuration(connection), sys.argv[1], autogenerate=True, rev_id=following
        )
