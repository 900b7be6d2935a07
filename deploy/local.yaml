# Worker processes on this machine, on loopback only. `CLUSTER=local` chooses these by itself.
kind: local
workers: 2
threads: 1
memory_limit: 4GB  # of each worker
