"""The server mounts these routers of the manager's features."""

from fcd_manager.access.routes import router as access
from fcd_manager.alerts.routes import router as alerts
from fcd_manager.corrections.routes import router as corrections
from fcd_manager.dead_letters.routes import router as dead_letters
from fcd_manager.delivery.routes import inbox_router as inbox
from fcd_manager.delivery.routes import router as delivery
from fcd_manager.feeds.routes import router as feeds
from fcd_manager.publish.routes import router as publish
from fcd_manager.quarantine.routes import router as quarantine
from fcd_manager.reports.routes import router as reports
from fcd_manager.requests.routes import router as requests
from fcd_manager.retention.routes import router as retention

ROUTERS = [
    publish,
    requests,
    inbox,
    delivery,
    corrections,
    quarantine,
    reports,
    retention,
    alerts,
    feeds,
    dead_letters,
    access,
]
