"""The live page, and what else our schedulers serve over HTTP."""
