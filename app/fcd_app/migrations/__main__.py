"""`python -m fcd_app.migrations` writes the next migration from what has changed in the tables."""

import sys
import tempfile

from alembic import command

from fcd_app.migrations import LATEST, configuration, start_at
from fcd_runtime.storage.database import Database

with tempfile.TemporaryDirectory() as folder:
    database = Database(f"sqlite:///{folder}/scratch.db")
    start_at(database, LATEST)
    with database.engine.connect() as connection:
        following = f"{int(LATEST) + 1:04}"
        command.revision(
            configuration(connection), sys.argv[1], autogenerate=True, rev_id=following
        )
