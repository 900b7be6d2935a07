# Run on a login node. Jobs are added while there is work, and each worker retires shortly before
# its walltime and is replaced. Certificates for TLS are made for each run, and removed after it.
kind: slurm
workers: 16         # the most jobs at once
threads: 8          # cores of each job
memory_limit: 16GB  # of each job
walltime: "01:00:00"

# partition: compute
# account: my-project
# interface: ib0                     # a network that the login node and the nodes share
# directives: [--qos=normal]         # more options for sbatch
# prologue: [module load python]     # commands to run in each job before its worker
# start_seconds: 120                 # how long a job may run before its worker joins
# python: /apps/bagwood/bin/python   # default: this Python
# shared_folder: /scratch/ada        # for logs and certificates; default: in your home
