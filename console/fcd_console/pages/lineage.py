"""Pages."""

from fastapi import APIRouter

router = APIRouter(prefix="/lineage")
