# A synthetic boiler, watched, with Grafana at http://localhost:3000. See docs/deployment.md.
# There is no built-in password: each comes from the file .env beside this one.
name: plantwatch

x-plantwatch: &plantwatch
  image: plantwatch:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["plant:/data"]

services:
  setup:
    <<: *plantwatch
    build: { context: .., dockerfile: grafana/Dockerfile }
    entrypoint: [sh, /stack/setup.sh]
    network_mode: none
    volumes: ["plant:/data", "./stack:/stack:ro"]

  plc:
    <<: *plantwatch
    # A loop, since the watcher would lose its network if this container ended.
    entrypoint: [sh, -c, "while plantwatch replay plant.toml synthetic-attacked.csv; do :; done"]
    restart: unless-stopped
    depends_on:
      setup: { condition: service_completed_successfully }

  watcher:
    <<: *plantwatch
    command: [watch, plant.toml]
    network_mode: service:plc # the virtual PLC listens on loopback only
    environment:
      INFLUX_TOKEN: ${INFLUX_TOKEN:?set it in .env}
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      plc: { condition: service_started, restart: true }
      mosquitto: { condition: service_started }
      influxdb: { condition: service_healthy }

  mosquitto:
    image: eclipse-mosquitto:2.0
    command: [sh, /stack/mosquitto.sh]
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["./stack:/stack:ro"]
    restart: unless-stopped

  influxdb:
    image: influxdb:2.7
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUX_PASSWORD:?set it in .env}
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN: ${INFLUX_TOKEN:?set it in .env}
      DOCKER_INFLUXDB_INIT_ORG: plantwatch
      DOCKER_INFLUXDB_INIT_BUCKET: plant
      DOCKER_INFLUXDB_INIT_RETENTION: 260w # for alarms; `prune` removes the rest sooner
      INFLUXD_REPORTING_DISABLED: "true"
    healthcheck:
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]
      interval: 5s
      retries: 30
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb2", "influxdb-config:/etc/influxdb2"]
    restart: unless-stopped

  prune:
    image: influxdb:2.7
    entrypoint: [sh, -c, "while sh /stack/prune.sh; do sleep 1d; done"]
    user: "65534"
    init: true
    environment:
      INFLUX_HOST: http://influxdb:8086
      INFLUX_ORG: plantwatch
      INFLUX_TOKEN: ${INFLUX_TOKEN:?set it in .env}
    volumes: ["./stack:/stack:ro"]
    restart: unless-stopped
    depends_on:
      influxdb: { condition: service_healthy }

  grafana:
    image: grafana/grafana:12.4.0
    environment:
      INFLUX_TOKEN: ${INFLUX_TOKEN:?set it in .env}
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?set it in .env}
      GF_PATHS_PROVISIONING: /data/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /data/provisioning/dashboards/plantwatch/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["grafana:/var/lib/grafana", "plant:/data:ro"]
    restart: unless-stopped
    depends_on:
      setup: { condition: service_completed_successfully }
      influxdb: { condition: service_healthy }

volumes:
  plant:
  influxdb:
  influxdb-config:
  grafana:
