"""What a worker of ours imports as it starts, while the driver is still encoding."""

# ruff: noqa: F401
import bagwood.engine.reduce
import bagwood.engine.tasks
import bagwood.learners.binary
import bagwood.learners.deep.grower
import bagwood.store.stored
import bagwood.tasks.classification
