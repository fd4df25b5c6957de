"""The server mounts the routers of all the manager's features."""

from importlib import import_module

from fastapi import APIRouter

_FEATURES = (
    *("publish", "requests", "delivery", "corrections", "quarantine", "reports", "retention"),
    *("rule_fixes", "entities", "entities.golden", "feeds", "dead_letters", "access", "alerts"),
)

ROUTERS = [
    each
    for feature in _FEATURES
    for each in vars(import_module(f"fcd_manager.{feature}.routes")).values()
    if isinstance(each, APIRouter)
]
