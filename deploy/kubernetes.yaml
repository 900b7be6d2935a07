# Needs the Dask operator in the cluster, and an image built from deploy/Dockerfile.
# Certificates for TLS are made for each run, and removed with its pods.
kind: kubernetes
image: registry.example/bagwood:0.2.0
workers: 8
threads: 4
memory_limit: 8GB  # of each worker

# scheduler_memory: 4GB        # it keeps a copy of the encoded table
# context: production          # default for these two: as kubectl's
# namespace: forests
# env_secrets: [s3-keys]       # Secrets that become the workers' environment variables
# pod:                         # more fields for every pod's spec
#   nodeSelector: {pool: spot}
