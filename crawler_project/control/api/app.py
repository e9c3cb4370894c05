"""Puts the routes, the dashboard, the guard and the error answers together."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis.exceptions import ResponseError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from crawler_project import __version__
from crawler_project.control.api import frontier_routes, inspection
from crawler_project.control.api.fetchers import Fetchers
from crawler_project.control.api.guard import Guard, problem
from crawler_project.control.api.history import RateHistory
from crawler_project.control.api.routes import router
from crawler_project.control.api.sessions import Sessions
from crawler_project.control.errors import BadInput, NotFound, describe_redis_error
from crawler_project.control.session import Session
from crawler_project.errors import ArchiveError, NotInArchive, Refused, SetupError, Unavailable

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def make_app(session: Session) -> FastAPI:
    sessions = Sessions(session)
    history, token = RateHistory(sessions), session.config.api_token

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        recording = asyncio.create_task(history.record())
        async with contextlib.aclosing(Fetchers()) as app.state.fetchers:
            yield
        recording.cancel()
        await asyncio.wait([recording])

    # FastAPI's own pages for the OpenAPI document load their scripts from a CDN.
    app = FastAPI(
        title="crawler_project",
        summary="See and steer a crawl, and read its pages.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.sessions, app.state.history = sessions, history
    app.include_router(router)
    app.include_router(inspection.router)
    app.include_router(frontier_routes.router)
    for kind in (SetupError, ArchiveError, Unavailable, ResponseError):
        app.add_exception_handler(kind, _answer_failure)
    app.add_exception_handler(RequestValidationError, _answer_bad_request)
    app.add_exception_handler(HTTPException, _answer_bad_request)
    open_paths = frozenset({"/healthz", *_add_dashboard(app)})
    limits = frontier_routes.body_limits(session.config)
    app.add_middleware(Guard, token=token, open_paths=open_paths, body_limits=limits)
    if token:
        _declare_token(app.openapi())
    return app


def _add_dashboard(app: FastAPI) -> list[str]:
    """Each file gets a route of its own, so no request names a path on disk."""
    paths = []
    for file in (files("crawler_project.control") / "dashboard").iterdir():
        if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
            paths.append("/" if file.name == "index.html" else f"/static/{file.name}")
            answer = Response(file.read_bytes(), media_type=media_type)  # an ASGI app itself
            app.routes.append(Route(paths[-1], answer, methods=["GET"]))
    return paths


def _declare_token(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    document["paths"]["/healthz"]["get"]["security"] = []


async def _answer_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, BadInput):
        return problem(422, str(error), error.field)
    if isinstance(error, NotFound | NotInArchive):
        return problem(404, str(error))
    if isinstance(error, SetupError) and not isinstance(error, Refused):
        return problem(409, str(error))
    if request.url.path == "/healthz":  # it needs no token, so it names no server
        return problem(503, "Redis does not answer.")
    has_words = isinstance(error, ArchiveError | Refused)
    return problem(503, str(error) if has_words else describe_redis_error(error))


async def _answer_bad_request(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        part = "body" if error.status_code in (400, 413) else None
        answer = problem(error.status_code, error.detail, part)
        answer.headers.update(error.headers or {})
        return answer
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    place, *path = first["loc"]
    if place == "body" and (not path or first["type"] == "json_invalid"):
        return problem(422, "body: send a JSON object, as Content-Type: application/json", "body")
    field = ".".join(map(str, path))[:200]
    return problem(422, f"{field}: {first['msg']}", field)
