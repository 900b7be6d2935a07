"""Reach or start a cluster, send data to its workers, and run tasks there through failures.

This package knows nothing about trees. Its main parts are:

- `tasks` says what a runner promises. `threads` and `dask.runner` are the two runners.
- `connect` reaches or starts a cluster, through one of the modules in `kinds`.
- `dask.worker_failures` says what happens when a worker dies, freezes or runs out of memory.
- `dask.internals` is the only module that uses names which Dask does not document.
- `dashboard` is the live page.

The *driver* is the process that submits the tasks: the command, or the caller of `fit`.
"""
