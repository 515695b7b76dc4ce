"""Makes the router that each module of routes has."""

from typing import Any

from fastapi import APIRouter


def new_router(**options: Any) -> APIRouter:
    """Each route's operation id in the OpenAPI document is the name of its function."""
    return APIRouter(generate_unique_id_function=lambda route: route.name, **options)
