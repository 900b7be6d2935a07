"""What a pickle of an estimator holds, and how `load` reads one without running its code."""
