# Run make-secrets.sh first. SCHEFFE_DATA is the folder of job files and data, by default the examples.
name: scheffe

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-scheffe: &scheffe
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  user: ${SCHEFFE_USER:-1000:1000}
  tmpfs: [/tmp]

x-certificates: &certificates
  - {source: ca, target: /etc/scheffe/ca.pem}
  - {source: dask, target: /etc/scheffe/dask.pem}

services:
  postgres:
    <<: *confined
    image: postgres:15
    user: postgres
    env_file: [secrets/postgres.env]
    environment: {POSTGRES_USER: prefect, POSTGRES_DB: prefect}
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  prefect:
    <<: *scheffe
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    env_file: [settings.env, secrets/server.env]
    ports: ["127.0.0.1:4200:4200"]
    networks: [database, prefect]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 36

  jobs:
    <<: *scheffe
    command: [sh, -c, "exec scheffe serve ${SCHEFFE_JOBS:-latency.toml}"]
    working_dir: /data
    env_file: [settings.env, secrets/client.env, {path: secrets/storage.env, required: false}]
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
    secrets: *certificates
    volumes: ["${SCHEFFE_DATA:-../examples}:/data"]
    networks: [prefect, dask]
    depends_on:
      prefect: {condition: service_healthy}
      worker: {condition: service_started}

  scheduler:
    <<: *scheffe
    command: [dask, scheduler, --host, "tls://0.0.0.0:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    env_file: [settings.env]
    secrets: *certificates
    networks: [dask]

  worker:
    <<: *scheffe
    command:
      [dask, worker, "tls://scheduler:8786", --nthreads, "2", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    env_file: [settings.env, {path: secrets/storage.env, required: false}]
    secrets: *certificates
    volumes: ["${SCHEFFE_DATA:-../examples}:/data:ro"]
    networks: [dask]
    depends_on: [scheduler]
    deploy: {replicas: 2}

networks:
  database: {internal: true}
  prefect: {}
  dask: {}

volumes:
  database: {}

secrets:
  ca: {file: secrets/ca.pem}
  dask: {file: secrets/dask.pem}
