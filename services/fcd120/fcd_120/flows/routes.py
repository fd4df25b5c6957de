"""The routes."""

from fastapi import APIRouter

ROUTERS: tuple[APIRouter, ...] = ()
