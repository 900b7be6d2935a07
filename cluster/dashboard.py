"""The part of the progress page that lives in the scheduler's web server."""

import json
from importlib import resources
from types import MethodType
from typing import Any

from distributed import Scheduler
from tornado import web

ROUTE = "bagwood"
_STATE = "bagwood_progress"


class _Page(web.RequestHandler):
    def get(self) -> None:
        self.write(resources.files("cluster").joinpath("page.html").read_bytes())


class _Progress(web.RequestHandler):
    def get(self) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.write(self.settings[_STATE])


def install(dask_scheduler: Scheduler) -> None:
    application = dask_scheduler.http_application
    if _STATE not in application.settings:
        routes: list[Any] = [(f"/{ROUTE}", _Page), (rf"/{ROUTE}\.json", _Progress)]
        application.add_handlers(".*", routes)
        dask_scheduler.handlers[_STATE] = MethodType(_receive, dask_scheduler)
    application.settings[_STATE] = json.dumps(None)
    _add_to_menu(dask_scheduler)


def _receive(scheduler: Scheduler, progress: str) -> None:
    scheduler.http_application.settings[_STATE] = progress


def _add_to_menu(scheduler: Scheduler) -> None:
    application = scheduler.http_application
    has_menu = any(hasattr(each, "app_paths") for each in application.applications)
    if has_menu and _STATE in application.settings:
        from distributed.dashboard.scheduler import template_variables

        if ROUTE not in (pages := template_variables(scheduler)["pages"]):
            pages.insert(1, ROUTE)


class LazyDashboard(web.Application):
    """Loads Dask's dashboard at the first visit, since importing Bokeh is slow."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self.scheduler = scheduler

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        application = self.scheduler.http_application
        application.applications.remove(self)
        connect(application, self.scheduler.http_server, self.scheduler)
        _add_to_menu(self.scheduler)
        return application.find_handler(request, **options)
