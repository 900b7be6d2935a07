"""The part of the progress page that lives in the scheduler. It is there only while runs are."""

import asyncio
import json
import time
from contextlib import suppress
from importlib import resources
from typing import Any

from distributed import Scheduler, SchedulerPlugin
from tornado import web, websocket

ROUTE = "bagwood"
_PLUGIN = "bagwood-page"
_HANDLER = "bagwood_progress"
_MOST_ENDED_RUNS = 20
_BROWSER_SECONDS = 1.0


class _Page(web.RequestHandler):
    def get(self) -> None:
        self.write(resources.files(__package__).joinpath("page.html").read_bytes())


class _Snapshot(web.RequestHandler):
    def get(self) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.write(self.settings["runs"].as_json())


class _Browser(websocket.WebSocketHandler):
    """An open page. It is told of each change, since it could not ask once the routes are gone."""

    def open(self, *_: str, **__: str) -> None:
        runs: _RunList = self.settings["runs"]
        self.scheduler = runs.scheduler
        self.up_to_date = asyncio.Event()
        self.up_to_date.set()
        _browsers.add(self)
        self.show(runs.as_json())

    def show(self, runs: str) -> None:
        self._latest = runs
        if self.up_to_date.is_set():
            self.up_to_date.clear()
            self._send()

    def on_pong(self, data: bytes) -> None:
        """One message at a time, so that none pile up for a slow browser."""
        if self._sent is self._latest:
            self.up_to_date.set()
        else:
            self._send()

    def on_message(self, message: str | bytes) -> None:
        self.close()

    def on_close(self) -> None:
        if self in _browsers:
            _browsers.remove(self)
            self.up_to_date.set()

    def _send(self) -> None:
        self._sent = self._latest
        with suppress(websocket.WebSocketClosedError):
            # asyncio would log a failed write that nobody had looked at.
            self.write_message(self._sent).add_done_callback(lambda write: write.exception())
            self.ping()


_browsers: set[_Browser] = set()
"""They outlast a run list, so that a page left open shows even a very short next run."""


class _RunList(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._runs: dict[str, dict[str, Any]] = {}
        self._clients: dict[str, str] = {}
        """Of each run that has not left."""
        routes: list[Any] = [
            (f"/{ROUTE}", _Page),
            (rf"/{ROUTE}\.json", _Snapshot),
            (rf"/{ROUTE}\.ws", _Browser),
        ]
        self._routes = web.Application(routes, runs=self, websocket_max_message_size=1024)

    def install(self) -> None:
        self.scheduler.add_plugin(self, name=_PLUGIN)
        self.scheduler.handlers[_HANDLER] = self.update
        self.scheduler.http_application.applications.insert(0, self._routes)
        _update_menu(self.scheduler)

    def _uninstall(self) -> None:
        self.scheduler.remove_plugin(_PLUGIN)
        del self.scheduler.handlers[_HANDLER]
        self.scheduler.http_application.applications.remove(self._routes)
        _update_menu(self.scheduler)

    def join(self, run: str, client: str, state: str) -> None:
        self._clients[run] = client
        self._set(run, json.loads(state))

    async def update(self, run: str, state: str, leaving: bool) -> None:
        if run not in self._clients:
            return
        self._set(run, json.loads(state))
        if leaving:
            self._leave(run)
            # The driver may be about to close this scheduler, or the tunnel to it.
            with suppress(TimeoutError):
                async with asyncio.timeout(_BROWSER_SECONDS):
                    for browser in self._open_pages():
                        await browser.up_to_date.wait()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """A driver that is killed says nothing itself."""
        for run in [run for run, owner in self._clients.items() if owner == client]:
            if not self._runs[run]["ended"]:
                self._set(run, self._runs[run] | {"state": "stopped", "ended": time.time()})
            self._leave(run)

    def as_json(self) -> str:
        return json.dumps(list(self._runs.values()))

    def _set(self, run: str, state: dict[str, Any]) -> None:
        self._runs[run] = state
        gone = [other for other in self._runs if other not in self._clients]
        for other in gone:
            resumed = state["name"] and self._runs[other]["name"] == state["name"]
            if resumed or other in gone[:-_MOST_ENDED_RUNS]:
                del self._runs[other]
        runs = self.as_json()
        for browser in self._open_pages():
            browser.show(runs)

    def _leave(self, run: str) -> None:
        del self._clients[run]
        if not self._clients:
            self._uninstall()

    def _open_pages(self) -> list[_Browser]:
        return [browser for browser in _browsers.copy() if browser.scheduler is self.scheduler]


def join(run: str, client: str, state: str, dask_scheduler: Scheduler) -> None:
    """Lists a run until it leaves, or its client does."""
    if client not in dask_scheduler.clients:
        return
    runs = dask_scheduler.plugins.get(_PLUGIN)
    if not isinstance(runs, _RunList):
        runs = _RunList(dask_scheduler)
        runs.install()
    runs.join(run, client, state)


def _update_menu(scheduler: Scheduler) -> None:
    if any(hasattr(each, "app_paths") for each in scheduler.http_application.applications):
        from distributed.dashboard.scheduler import template_variables

        pages = template_variables(scheduler)["pages"]
        if ROUTE in pages:
            pages.remove(ROUTE)
        if _PLUGIN in scheduler.plugins:
            pages.insert(1, ROUTE)


class LazyDashboard(web.Application):
    """Loads Dask's dashboard at the first visit, since importing Bokeh is slow."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self.scheduler = scheduler

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        if request.path.startswith(f"/{ROUTE}"):  # A page left open, which looks for a new run.
            return super().find_handler(request, **options)
        application = self.scheduler.http_application
        application.applications.remove(self)
        connect(application, self.scheduler.http_server, self.scheduler)
        _update_menu(self.scheduler)
        return application.find_handler(request, **options)
