"""FCD measures statements for MySQL and MariaDB, which hang up on one that is too large.

That would pass for an outage. The driver is optional, so only `open_engine` imports this module.
"""

from typing import Any

from pymysql.cursors import Cursor

from fcd.errors import LimitError

_BYTES_OF_FRAME = 2
_BYTES_IN_A_CHARACTER = 4


class MeasuringCursor(Cursor):  # type: ignore[misc]
    """This cursor refuses what the server would not take. The driver splits up many rows."""

    def execute(self, query: str | bytes, args: Any = None) -> Any:
        statement = self.mogrify(query, args)
        if isinstance(statement, str) and (
            len(statement) * _BYTES_IN_A_CHARACTER > self.max_stmt_length
        ):
            statement = statement.encode(self.connection.encoding)
        if len(statement) > self.max_stmt_length:
            super().execute("SELECT @@max_allowed_packet")
            (largest,) = self.fetchone()
            if len(statement) + _BYTES_OF_FRAME > largest:
                raise LimitError(
                    f"storing it takes {len(statement):,} bytes at once, and the database allows"
                    f" {largest:,} (its setting max_allowed_packet)"
                )
        return super().execute(statement)
