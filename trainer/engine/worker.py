"""What a worker of ours imports as it starts, while the driver is still encoding."""

import trainer.engine.reduce
import trainer.engine.tasks
import trainer.learners.deep
import trainer.store.stored  # noqa: F401
