# The scheduler and the workers, for Docker Compose and Kubernetes. From the project's folder:
#
#   docker build -f deploy/Dockerfile -t bagwood:0.2.0 .
FROM python:3.11.13-slim-bookworm

WORKDIR /opt/bagwood
COPY deploy/constraints.txt pyproject.toml README.md ./
COPY cluster cluster
COPY trainer trainer
RUN python -m pip install --no-cache-dir --constraint constraints.txt ".[s3]"

# Any user may be given at run time, so the compiled kernels go to a folder that all can write.
ENV HOME=/tmp
ENV DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
WORKDIR /tmp
USER 1000:1000
CMD ["bagwood", "--help"]
