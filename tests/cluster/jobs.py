"""Plain functions to run as tasks, and batches of them whose answers are known."""

import os
import time

from bagwood_cluster.tasks import Batch, TaskCall


def square(shared, number, seconds=0.0):
    time.sleep(seconds)
    return number * number + shared["offset"]


def gather(shared, *args):
    return args


def refuse(shared, message):
    raise KeyError(message)


def touch(shared, path, seconds):
    path.touch()
    time.sleep(seconds)


def visit(shared, seconds=0.0):
    """The process, and a mark that is made once for each copy of the shared value."""
    time.sleep(seconds)
    return os.getpid(), shared.setdefault("mark", os.urandom(8))


def squares(batches, size, seconds=0.0, name="square-number"):
    for index in range(batches):
        numbers = range(index * size, (index + 1) * size)
        parts = [TaskCall(name, number, square, (number, seconds)) for number in numbers]
        yield Batch(TaskCall("gather-squares", index, gather), parts)


def expected_squares(batches, size, offset=1):
    return [number * number + offset for number in range(batches * size)]


def flatten(outcomes):
    ordered = sorted(outcomes, key=lambda outcome: outcome[0].final.index)
    return [value for _, (values,) in ordered for value in values]


def run_all(runner, batches, value=None):
    with runner.share(value or {"offset": 1}) as shared:
        return list(runner.run(shared, batches))
