"""What the schedulers that we start serve over HTTP, where nobody logs in: only routes that read.

Dask loads this module by the setting `distributed.scheduler.http.routes`. That leaves out its
proxy, and the API that retires workers even if the user's configuration asks for it.
"""

from tornado import web

from bagwood_cluster.dask.internals import reading_routes


class _TurnedOff(web.RequestHandler):
    def get(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.write("This page is turned off, because it would run benchmarks on every worker.")


# These routes come before Bokeh's, so the last one hides that page and its WebSocket.
routes: list[tuple[str, type, dict]] = [*reading_routes(), (r"hardware(?:/.*)?", _TurnedOff, {})]
