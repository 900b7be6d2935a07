"""One module for each kind of cluster in `cluster.connect.KINDS`."""
