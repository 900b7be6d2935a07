# Machines that you can log in to with `ssh HOST` and no password. Each needs this version of
# Bagwood. Certificates for TLS are made for each run, and removed after it.
kind: ssh
hosts:
  - head.example  # runs the scheduler only; name it again to run workers there too
  - node1.example
  - node2.example

# python: ~/bagwood/.venv/bin/python  # default: the same path as on this machine
# user: ada                           # default for these four: as ~/.ssh/config says
# port: 22
# key: ~/.ssh/id_ed25519
# known_hosts: ~/.ssh/known_hosts
# workers: 2                          # on each host; default for these three: by its size
# threads: 8
# memory_limit: 16GB
# interface: ib0                      # the network for Dask's traffic
