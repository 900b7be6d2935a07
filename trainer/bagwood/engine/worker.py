"""What a worker of ours imports as it starts, while the driver is still encoding."""

import bagwood.engine.reduce
import bagwood.engine.tasks
import bagwood.learners.deep.learner
import bagwood.store.stored  # noqa: F401
