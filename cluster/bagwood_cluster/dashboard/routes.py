"""What the schedulers that we start serve over HTTP, where nobody logs in: only routes that read.

Dask loads this module by the setting `distributed.scheduler.http.routes`. That leaves out its
proxy, and the API that retires workers even if the user's configuration asks for it.
"""

from typing import Any

from distributed.http import health, statics
from distributed.http.scheduler import info, json, prometheus
from tornado import web


class _TurnedOff(web.RequestHandler):
    def get(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.write("This page is turned off, because it would run benchmarks on every worker.")


routes: list[Any] = [
    *prometheus.routes,
    # Each request for the event stream adds a plugin to the scheduler, and may never remove it.
    *(route for route in info.routes if route[1] is not info.EventstreamHandler),
    *json.routes,
    *health.routes,
    *statics.routes,
    # These routes come before Bokeh's, so this hides that page and its WebSocket.
    (r"hardware(?:/.*)?", _TurnedOff, {}),
]
