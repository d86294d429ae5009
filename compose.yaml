# UNTESTED: no Docker engine was at hand where this was written.
#
# The demo's shop in MariaDB, mirrored into Redis:
#
#   DB_PASSWORD=... HTTP_TOKEN=... docker compose up --build
#   redis-cli -p 6380 HGETALL products:1
services:
  freshet:
    build: .
    restart: on-failure
    depends_on:
      database: {condition: service_healthy}
      redis: {condition: service_started}
    environment:
      DB_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
      HTTP_TOKEN: ${HTTP_TOKEN:?choose a token for the console and the API}
    volumes:
      - ./packaging/compose/freshet.yaml:/etc/freshet/freshet.yaml:ro
      - freshet:/var/lib/freshet
    ports: ["127.0.0.1:6380:6380", "127.0.0.1:8380:8380"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: mariadb:10.11
    command: [--log-bin=binlog, --binlog-format=ROW, --binlog-row-metadata=FULL]
    environment:
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
      MARIADB_DATABASE: shop
      MARIADB_USER: freshet
      MARIADB_PASSWORD: ${DB_PASSWORD:?choose a password for the database}
    volumes:
      - ./demo/shop.sql:/docker-entrypoint-initdb.d/1-shop.sql:ro
      - ./packaging/compose/grants.sql:/docker-entrypoint-initdb.d/2-grants.sql:ro
      - database:/var/lib/mysql
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 2s
      retries: 60

  redis:
    image: redis:7

volumes:
  database:
  freshet:
