"""One module for each kind of cluster in `bagwood_cluster.connect.KINDS`."""
