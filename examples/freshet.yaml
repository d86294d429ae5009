source: ${DATABASE_URL}
redis: ${REDIS_URL}

invalidate:
  - {key: "actors::{actor_id}", table: actor}   # the Spring application's keys
  - {key: "name:{actor_id}", table: actor}      # those of the FETCH and FILL examples
