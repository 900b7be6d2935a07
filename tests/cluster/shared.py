"""Clusters with Dask's own defaults, as users share them, and what can be seen of them."""

import threading
from concurrent.futures import Future

from distributed import LocalCluster, SchedulerPlugin

HANG_SECONDS = 150


def users_cluster(**options):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    return LocalCluster(**loopback | options)


def started(function, *args):
    """In a thread that does not hold up the tests' end if it hangs."""
    outcome = Future()

    def run():
        try:
            outcome.set_result(function(*args))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def in_time(function, *args):
    return started(function, *args).result(HANG_SECONDS)


def extensions_of(scheduler):
    """All that a run might add to a scheduler, or replace."""
    return {
        "handlers": dict(scheduler.handlers),
        "stream handlers": dict(scheduler.stream_handlers),
        "plugins": dict(scheduler.plugins),
        "worker plugins": dict(scheduler.worker_plugins),
        "policies": set(scheduler.extensions["amm"].policies),
        "callbacks": set(scheduler.periodic_callbacks),
    }


class TaskLog(SchedulerPlugin):
    """The tasks that a scheduler in this process has seen to their end."""

    def __init__(self, scheduler):
        self.scheduler, self.ended = scheduler, []
        scheduler.add_plugin(self, name=f"task_log-{id(self)}")

    def transition(self, key, start, finish, *_, **__):
        if (start, finish) == ("processing", "memory"):
            task = self.scheduler.tasks[key]
            self.ended.append((task.prefix.name, task.nbytes))

    def count(self, name, least_bytes=0):
        return sum(each == name and size >= least_bytes for each, size in self.ended)
