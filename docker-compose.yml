# See docs/cluster.md. Put REDIS_PASSWORD, ROLECALL_TOKEN, ROLECALL_MODEL and its key in .env, then:
#   docker compose up --detach --scale developer=4
name: rolecall

x-hardened: &hardened
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-checked: &checked
  interval: 30s
  timeout: 20s
  start_period: 60s
  start_interval: 2s

x-image: &image
  <<: *hardened
  build: .
  user: "10001:10001"

x-cluster: &cluster
  ROLECALL_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env to letters and digits}@redis:6379/0
  ROLECALL_CHROMA_URL: http://chroma:8000
  ROLECALL_STORAGE_URL: /storage
  ROLECALL_MODEL: ${ROLECALL_MODEL:?set it in .env, such as anthropic:NAME}
  ROLECALL_CONFIG: /settings/rolecall.toml
  ROLECALL_AUTOSTART: "false"
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  ANTHROPIC_API_KEY:
  ANTHROPIC_BASE_URL:
  # OLLAMA_HOST may be the address that Ollama listens on, such as 0.0.0.0. ROLECALL_OLLAMA_URL overrides it.
  OLLAMA_HOST: ${ROLECALL_OLLAMA_URL:-${OLLAMA_HOST:-http://host.docker.internal:11434}}

# Workers never get these. If a `token_env` under [forges] names another variable, add it here.
x-forge-tokens: &forge-tokens
  FORGE_TOKEN:
  GITEA_TOKEN:
  GITHUB_TOKEN:
  GITLAB_TOKEN:

x-client: &client
  <<: *image
  environment: *cluster
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - cache:/cache
    - storage:/storage
    - type: bind
      source: ${ROLECALL_SETTINGS:-./examples/rolecall.toml}
      target: /settings/rolecall.toml
      read_only: true
  depends_on:
    redis: {condition: service_healthy}
    chroma: {condition: service_healthy}

x-member: &member
  <<: *client
  # Time to finish a step and hand its task back. One that takes longer is resumed from its journal.
  stop_grace_period: 2m
  healthcheck:
    <<: *checked
    test: [CMD, rolecall, health]

services:
  redis:
    <<: *hardened
    image: valkey/valkey:9.1.0-alpine
    user: valkey
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env to letters and digits}
    command:
      - sh
      - -c
      - >-
        exec valkey-server --bind 0.0.0.0 --port 6379 --requirepass "$$REDISCLI_AUTH" --dir /data
        --appendonly yes --appendfsync everysec --save "" --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "valkey-cli -p 6379 ping | grep -q PONG"]

  chroma:
    <<: *image
    command: [chroma, run, --path, /data, --host, 0.0.0.0, --port, "8000"]
    volumes: ["chroma:/data"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/api/v2/heartbeat')"]

  manager:
    <<: *member
    command: [rolecall, manager]
    environment:
      <<: [*cluster, *forge-tokens]

  researcher:
    <<: *member
    command: [rolecall, worker, researcher]

  developer:
    <<: *member
    command: [rolecall, worker, developer]

  tester:
    <<: *member
    command: [rolecall, worker, tester]

  reviewer:
    <<: *member
    command: [rolecall, worker, reviewer]

  dashboard:
    <<: *client
    command: [rolecall, serve, --host, 0.0.0.0, --port, "8700"]
    environment:
      <<: [*cluster, *forge-tokens]
      ROLECALL_TOKEN: ${ROLECALL_TOKEN:?set it in .env to a long random word}
    ports: ["127.0.0.1:8700:8700"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8700/healthz')"]

  # docker compose run --rm --volume "$PWD:/work:ro" cli submit "Fix it" --repo /work
  cli:
    <<: *client
    profiles: [cli]
    restart: "no"
    entrypoint: [rolecall]
    environment:
      <<: [*cluster, *forge-tokens]

volumes:
  redis:
  chroma:
  cache:
  storage:
