"""Alembic runs the migrations through this script, on the connection from `configuration`."""

from alembic import context
from sqlmodel import SQLModel

import fcd_120.exchanges.tables as _exchanges  # noqa: F401
import fcd_120.flows.tables as _flows  # noqa: F401
import fcd_120.lineage.tables as _lineage  # noqa: F401
import fcd_dictionary.lists.tables as _lists  # noqa: F401
import fcd_dictionary.rule_sets.tables as _rule_sets  # noqa: F401
import fcd_dictionary.terms.tables as _terms  # noqa: F401
import fcd_manager.access.tables as _access  # noqa: F401
import fcd_manager.alerts.tables as _alerts  # noqa: F401
import fcd_manager.connectors.front_door.tables as _front_door  # noqa: F401
import fcd_manager.dead_letters.refused_records as _dead_letters  # noqa: F401
import fcd_manager.entities.tables as _entities  # noqa: F401
import fcd_manager.feeds.golden as _golden  # noqa: F401
import fcd_manager.feeds.tables as _feeds  # noqa: F401
import fcd_manager.history.tables as _history  # noqa: F401
import fcd_runtime.runner as _runner  # noqa: F401
import fcd_runtime.storage.audit as _audit  # noqa: F401

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=SQLModel.metadata,
    render_as_batch=True,
    user_module_prefix="columns.",
)
context.run_migrations()
