# A scheduler and workers in containers, with mutual TLS. From the project's folder:
#
#   bagwood certs deploy/tls
#   BAGWOOD_UID=$(id -u) docker compose -f deploy/compose.yaml up --build --scale worker=4
#   bagwood train digits --cluster tls://127.0.0.1:8786 --tls deploy/tls
name: bagwood

x-member: &member
  image: bagwood:0.2.0
  pull_policy: build
  # The keys can be read only by the user who made them.
  user: "${BAGWOOD_UID:-1000}"
  init: true
  restart: on-failure
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  scheduler:
    <<: *member
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # A published port must listen on the container's own network, which only the workers share.
    command: >-
      dask scheduler --protocol tls --host 0.0.0.0 --port 8786 --dashboard-address 0.0.0.0:8787
      --tls-ca-file /run/secrets/ca --tls-cert /run/secrets/scheduler-cert
      --tls-key /run/secrets/scheduler-key
    # The dashboard has no login, so it serves only routes that read.
    environment:
      DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "['bagwood_cluster.dashboard.routes']"
    ports:
      - 127.0.0.1:8786:8786
      - 127.0.0.1:8787:8787
    secrets: [ca, scheduler-cert, scheduler-key]

  worker:
    <<: *member
    pull_policy: never
    command: >-
      dask worker tls://scheduler:8786 --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0
      --nthreads ${BAGWOOD_THREADS:-2} --memory-limit ${BAGWOOD_MEMORY:-4GB}
      --tls-ca-file /run/secrets/ca --tls-cert /run/secrets/worker-cert
      --tls-key /run/secrets/worker-key
    # Passed on only if they are set, for a run that is stored in S3.
    environment:
      - AWS_ACCESS_KEY_ID
      - AWS_SECRET_ACCESS_KEY
      - AWS_SESSION_TOKEN
      - AWS_ENDPOINT_URL
      - AWS_ENDPOINT_URL_S3
      - AWS_DEFAULT_REGION
      - AWS_REGION
    depends_on: [scheduler]
    scale: 2
    secrets: [ca, worker-cert, worker-key]

secrets:
  ca: {file: "${BAGWOOD_TLS:-./tls}/ca.pem"}
  scheduler-cert: {file: "${BAGWOOD_TLS:-./tls}/scheduler.pem"}
  scheduler-key: {file: "${BAGWOOD_TLS:-./tls}/scheduler.key"}
  worker-cert: {file: "${BAGWOOD_TLS:-./tls}/worker.pem"}
  worker-key: {file: "${BAGWOOD_TLS:-./tls}/worker.key"}
