"""The routes. The page is built from fragments that are rendered here, so names stay text."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import pandas as pd
from pydantic import Field
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from mslight.arguments import checked
from mslight.errors import InputError
from mslight.io.files import csv_text
from mslight.report.templates import render
from mslight.serve import monitor
from mslight.serve.batch import report_fault
from mslight.serve.guard import Guard, error
from mslight.serve.service import Named, Service
from mslight.serve.uploads import MOST_FILES, TooLarge

LISTED = 50  # entries of the history


def make_app(service: Service, token: str, hosts: Collection[str]) -> ASGIApp:
    site = _Site(service)
    routes = {
        "GET /health": site.health,
        "GET /": site.page,
        "POST /predict": site.predict,
        "GET /result": site.result,
        "POST /history": site.history,  # not GET, so that no id lands in a proxy's log
        "GET /report": site.report,
        "GET /predictions.csv": site.predictions,
        "POST /diagnosis": site.diagnosis,
        "POST /delete": site.delete,
    }
    app = Starlette(
        routes=[
            Route(key.split()[1], partial(_answer, route), methods=key.split()[:1])
            for key, route in routes.items()
        ]
    )
    return Guard(app, token, hosts, service.most_bytes)


async def _answer(route: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
    try:
        return await route(request)
    except TooLarge as refusal:
        return error(str(refusal), 413)
    except InputError as refusal:
        return error(str(refusal), 422)
    except HTTPException as refusal:  # a form that is broken, or has too many files
        return error(refusal.detail, refusal.status_code)
    except ClientDisconnect:
        return error("The upload was cut off.", 400)
    except Exception as fault:
        report_fault(fault)
        return error(f"mslight failed ({type(fault).__name__}). Its console says where.", 500)


class _Site:
    def __init__(self, service: Service) -> None:
        self.service, self.about = service, service.model.about
        self.worker = ThreadPoolExecutor(1)  # uploads wait their turn, and memory stays flat

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def page(self, request: Request) -> Response:
        model = self.service.model
        takes = {
            "table": model.data.reads_table(model.axes),
            "map": hasattr(model.data.Settings, "map"),
        }
        limits = {"megabytes": self.service.most_bytes // 10**6, "files": MOST_FILES}
        page = render(
            "page.html", model=model, takes=takes, limits=limits, nonce=request.state.nonce
        )
        return HTMLResponse(page)

    async def predict(self, request: Request) -> Response:
        async with request.form(max_files=MOST_FILES, max_fields=10) as form:

            def given(key: str) -> list[Named]:
                files = (each for each in form.getlist(key) if isinstance(each, UploadFile))
                return [(each.filename, each.file) for each in files if each.filename]

            sheet, core_map = (next(iter(given(key)), None) for key in ("samples", "map"))
            call = self.worker.submit(self.service.call, given("files"), sheet, core_map)
            answer = await asyncio.wrap_future(call)
        return JSONResponse(answer, 200 if answer["patients"] else 422)

    async def result(self, request: Request) -> Response:
        batch = _number(request, "batch")
        entries = await run_in_threadpool(self.service.history.entries, batch or 0)
        return HTMLResponse(render("result.html", batch=batch, entries=entries))

    async def history(self, request: Request) -> Response:
        search = await _field(request, "search", str, "")
        return HTMLResponse(await run_in_threadpool(self._history, search))

    def _history(self, search: str) -> str:
        history = self.service.history
        return render(
            "history.html",
            entries=history.entries(search=search, most=LISTED),
            charts=monitor.charts(history),
            drift=monitor.drift(history, self.about),
            validation=monitor.validation(history, self.about),
            about=self.about,
            model=history.model,
            most=LISTED,
        )

    async def report(self, request: Request) -> Response:
        numbers = _number(request, "batch"), _number(request, "entry")
        page = await run_in_threadpool(self.service.report, *numbers)
        return HTMLResponse(page) if page else error("There is no such result.", 404)

    async def predictions(self, request: Request) -> Response:
        calls = await run_in_threadpool(self.service.history.calls, _number(request, "batch") or 0)
        if not calls:
            return error("There is no such result.", 404)
        return Response(csv_text(pd.DataFrame(calls)), media_type="text/csv")

    async def diagnosis(self, request: Request) -> Response:
        entry, truth = await _field(request, "entry", int), await _field(request, "truth", str)
        await run_in_threadpool(self.service.diagnose, entry, truth.strip())
        return JSONResponse({"entry": entry})

    async def delete(self, request: Request) -> Response:
        patient = await _field(request, "patient", str)
        return JSONResponse(
            {"deleted": await run_in_threadpool(self.service.history.delete, patient)}
        )


def _number(request: Request, key: str) -> int | None:
    return checked(key, request.query_params.get(key), Annotated[int, Field(ge=0, lt=2**62)] | None)


async def _field(request: Request, key: str, kind: Any, default: object = None) -> Any:
    """Of a body in JSON."""
    try:
        value = (await request.json()).get(key, default)
    except (ValueError, AttributeError):
        raise InputError(f'Give a JSON object, such as {{"{key}": ...}}.') from None
    return checked(key, value, kind)
