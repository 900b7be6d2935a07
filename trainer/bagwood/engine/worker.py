"""What a worker of ours imports as it starts, while the driver is still encoding."""
