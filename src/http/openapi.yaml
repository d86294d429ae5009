openapi: 3.1.0
info:
  title: Freshet
  version: '1'
  description: 'Rows, search, history and the state of one Freshet process.'
servers: [{url: .}]
security: [{token: []}, {}]
paths:
  /healthz:
    get:
      summary: Whether the process is alive
      security: []
      responses:
        '200': {description: It is., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /readyz:
    get:
      summary: 'Whether no pipeline is starting, stalled or stopped'
      security: []
      responses:
        '200': {description: The first pipeline's state.,
          content: {text/plain: {schema: {type: string}}}}
        '503':
          description: The state of one that is.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        '200': {description: 'The text format, version 0.0.4.',
          content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/info:
    get:
      summary: What this process is configured for
      responses:
        '200': {description: It never has a password.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Info'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/status:
    get:
      summary: Each pipeline's state
      responses:
        '200': {description: 'As `freshet status --json`, with the connectors.',
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}}
        default: {$ref: '#/components/responses/Failure'}
  '/v1/pipelines/{sink}/pause':
    post:
      summary: Pause a pipeline of this process
      parameters: [{$ref: '#/components/parameters/sink'}]
      responses:
        '202': {description: The pipeline has been asked.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Paused'}}}}
        default: {$ref: '#/components/responses/Failure'}
  '/v1/pipelines/{sink}/resume':
    post:
      summary: Resume it
      parameters: [{$ref: '#/components/parameters/sink'}]
      responses:
        '202': {description: The pipeline has been asked.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Paused'}}}}
        default: {$ref: '#/components/responses/Failure'}
  '/v1/keys/{key}':
    get:
      summary: 'A row by its key, through the cache'
      parameters:
        - {$ref: '#/components/parameters/key'}
        - name: consistency
          in: query
          description: In place of the config's read level.
          schema: {enum: [strong, bounded, eventual]}
      responses:
        '200': {description: A member for each column; numbers keep every digit. 404 if there is no
          row., content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/Failure'}
  '/v1/keys/{key}/inspect':
    get:
      summary: A key's value in Redis beside its row
      parameters: [{$ref: '#/components/parameters/key'}]
      responses:
        '200': {description: It fills no cache.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Inspection'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/cache:
    get:
      summary: 'The gateway''s counts, and the mapped keys'
      responses:
        '200': {description: Counts are this process's.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Cache'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/rejected:
    get:
      summary: Write-behind writes that the database refused
      parameters:
        - name: after
          in: query
          description: The id of the last write of the page before.
          schema: {type: string}
        - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: The oldest first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [writes]
                properties:
                  writes:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [id, key, table, columns, reason]
                      properties: {id: {type: string}, key: {type: string}, table: {type: string},
                        columns: {type: array, items: {type: string}}, reason: {type: string}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/rejected/retry:
    post:
      summary: Apply rejected writes again
      parameters:
        - {name: id, in: query, description: 'One write, in place of all.', schema: {type: string}}
      responses:
        '200':
          description: Those that are refused again are kept.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [applied, kept, refusal]
                properties: {applied: {type: integer}, kept: {type: integer},
                  refusal: {oneOf: [{$ref: '#/components/schemas/Problem'}, {type: 'null'}]}}
        default: {$ref: '#/components/responses/Failure'}
  '/v1/search/{index}':
    get:
      summary: Search an index by field and text
      parameters:
        - name: index
          in: path
          required: true
          description: One of `search.indexes`.
          schema: {type: string}
        - name: q
          in: query
          description: 'Terms that must all match: word, "a phrase", field:word.'
          schema: {type: string}
        - name: limit
          in: query
          description: The most to return.
          schema: {type: integer, default: 10, maximum: 1000}
        - name: offset
          in: query
          description: How many hits to skip.
          schema: {type: integer, default: 0, maximum: 10000}
      responses:
        '200':
          description: The best first.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [total, hits]
                properties:
                  total: {type: integer}
                  hits:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [id, score, document]
                      properties: {id: {type: string}, score: {type: [number, 'null']},
                        document: {type: object}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/history/events:
    get:
      summary: A page of the change history
      parameters:
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/row'}
        - {$ref: '#/components/parameters/op'}
        - {$ref: '#/components/parameters/txn'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/until'}
        - name: after
          in: query
          description: Only events with a greater id.
          schema: {type: integer}
        - name: before
          in: query
          description: Only events with a smaller id.
          schema: {type: integer}
        - {name: order, in: query, description: By id., schema: {enum: [asc, desc]}}
        - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: '`next` is the `after` of the next page, or its `before` with order=desc.'
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [events, next, last_id]
                properties:
                  events: {type: array, items: {$ref: '#/components/schemas/Event'}}
                  next: {type: [integer, 'null']}
                  last_id: {type: integer, description: Follow from here to miss nothing.}
        default: {$ref: '#/components/responses/Failure'}
  /v1/history/follow:
    get:
      summary: Follow the history as server-sent events
      parameters:
        - {$ref: '#/components/parameters/table'}
        - {$ref: '#/components/parameters/row'}
        - {$ref: '#/components/parameters/op'}
        - {$ref: '#/components/parameters/txn'}
        - {$ref: '#/components/parameters/since'}
        - {$ref: '#/components/parameters/until'}
        - name: after
          in: query
          description: 'An event''s id, or `now`. The header Last-Event-ID comes first.'
          schema: {type: string}
      responses:
        '200': {description: 'Each has an `id`, and an Event as its `data`.',
          content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}
  /v1/history/row:
    get:
      summary: A row as of a time
      parameters:
        - name: table
          in: query
          required: true
          description: The row's table.
          schema: {type: string}
        - name: key
          in: query
          required: true
          description: The row's key.
          schema: {type: string}
        - name: as_of
          in: query
          description: 'A time, or an age such as 15m; by default now.'
          schema: {type: string}
      responses:
        '200':
          description: '`row` is null if there was none.'
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [table, key, as_of, row, event, certain, doubt]
                properties:
                  table: {type: string}
                  key: {type: string}
                  as_of: {type: [string, 'null']}
                  row: {type: [object, 'null']}
                  event: {type: [integer, 'null']}
                  certain: {type: boolean}
                  doubt: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}
  /v1/history/stats:
    get:
      summary: 'Operations by table, and rows per transaction'
      parameters: [{$ref: '#/components/parameters/table'}]
      responses:
        '200': {description: Zeros while it is empty.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Statistics'}}}}
        default: {$ref: '#/components/responses/Failure'}
  /connectors:
    get:
      summary: 'Kafka Connect: the connectors'
      parameters:
        - name: expand
          in: query
          description: It may be given twice.
          schema: {enum: [status, info]}
      responses:
        '200': {description: 'Their names, or an object by name with `expand`.',
          content: {application/json: {schema: {type: [array, object]}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
    post:
      summary: 'Kafka Connect: start a connector'
      requestBody: {required: true, content: {application/json: {schema: {type: object,
        required: [name, config], properties: {name: {type: string}, config: {type: object}}}}}}
      responses:
        '201': {description: 'It is stored, and starting.',
          content: {application/json: {schema: {$ref: '#/components/schemas/Connector'}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}':
    get:
      summary: 'Kafka Connect: a connector'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: Without its passwords.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Connector'}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
    delete:
      summary: 'Kafka Connect: remove it'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '204': {description: Its offsets stay.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/config':
    get:
      summary: 'Kafka Connect: its properties'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: Without its passwords.,
          content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
    put:
      summary: 'Kafka Connect: set its properties'
      parameters: [{$ref: '#/components/parameters/connector'}]
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        '200': {description: It was changed.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Connector'}}}}
        '201': {description: It was made.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Connector'}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
    patch:
      summary: 'Kafka Connect: change some properties; null removes one'
      parameters: [{$ref: '#/components/parameters/connector'}]
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        '200': {description: It was changed.,
          content: {application/json: {schema: {$ref: '#/components/schemas/Connector'}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/status':
    get:
      summary: 'Kafka Connect: its state'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: As Connect gives it.,
          content: {application/json: {schema: {type: object, required: [name, connector, tasks,
          type]}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/pause':
    put:
      summary: 'Kafka Connect: pause it'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '202': {description: It has been asked.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/resume':
    put:
      summary: 'Kafka Connect: resume it'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '202': {description: It has been asked.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/restart':
    post:
      summary: 'Kafka Connect: restart it'
      parameters:
        - {$ref: '#/components/parameters/connector'}
        - {name: includeTasks, in: query, schema: {type: boolean}}
        - {name: onlyFailed, in: query, schema: {type: boolean}}
      responses:
        '202': {description: Its state; with either parameter.,
          content: {application/json: {schema: {type: object}}}}
        '204': {description: It is starting again.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/tasks':
    get:
      summary: 'Kafka Connect: its one task'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: Without its passwords.,
          content: {application/json: {schema: {type: array}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/tasks/0/status':
    get:
      summary: 'Kafka Connect: the state of its task'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: As Connect gives it.,
          content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/tasks/0/restart':
    post:
      summary: 'Kafka Connect: restart its task'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '204': {description: It is starting again.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/stop':
    put:
      summary: 'Kafka Connect: stop it'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '204': {description: It has stopped.}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connectors/{name}/offsets':
    delete:
      summary: 'Kafka Connect: reset the offsets of a stopped source'
      parameters: [{$ref: '#/components/parameters/connector'}]
      responses:
        '200': {description: They are gone.,
          content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  /connector-plugins:
    get:
      summary: 'Kafka Connect: the connector classes that are understood'
      responses:
        '200': {description: Each with its class and type.,
          content: {application/json: {schema: {type: array, items: {type: object}}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
  '/connector-plugins/{class}/config/validate':
    put:
      summary: 'Kafka Connect: check properties'
      parameters: [{$ref: '#/components/parameters/class'}]
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses:
        '200': {description: The problems of each.,
          content: {application/json: {schema: {type: object}}}}
        default: {$ref: '#/components/responses/ConnectFailure'}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: '`http.token` in the config. Needed if it is set, and off loopback.'
  parameters:
    sink:
      name: sink
      in: path
      required: true
      description: 'redis, kafka, search, history or kurrentdb.'
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most to return.
      schema: {type: integer, default: 100, maximum: 1000}
    key:
      name: key
      in: path
      required: true
      description: 'A mapped key as it is in Redis, percent-encoded.'
      schema: {type: string}
    connector:
      name: name
      in: path
      required: true
      description: The connector's name.
      schema: {type: string}
    class:
      name: class
      in: path
      required: true
      description: As `connector.class` gives it.
      schema: {type: string}
    table: {name: table, in: query, description: Only this table., schema: {type: string}}
    row: {name: key, in: query, description: Only this row of `table`., schema: {type: string}}
    op:
      name: op
      in: query
      description: 'Operations, with commas between.'
      schema: {type: string}
    txn: {name: txn, in: query, description: Only this transaction., schema: {type: string}}
    since:
      name: since
      in: query
      description: 'A time, or an age such as 15m.'
      schema: {type: string}
    until:
      name: until
      in: query
      description: 'A time, or an age such as 15m.'
      schema: {type: string}
  responses:
    Failure: {description: 'What went wrong, and how to cure it.',
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}}
    ConnectFailure:
      description: 'In Connect''s form, unless the request was refused before it got there.'
      content:
        application/json:
          schema:
            oneOf:
              - {type: object, additionalProperties: false, required: [error_code, message],
                properties: {error_code: {type: integer}, message: {type: string}}}
              - {$ref: '#/components/schemas/Failure'}
  schemas:
    Problem: {type: object, additionalProperties: false, required: [cause, cure],
      properties: {cause: {type: string}, cure: {type: string}}}
    Paused: {type: object, additionalProperties: false, required: [sink, paused],
      properties: {sink: {type: string}, paused: {type: boolean}}}
    Failure: {type: object, additionalProperties: false, required: [error],
      properties: {error: {$ref: '#/components/schemas/Problem'}}}
    Info:
      type: object
      additionalProperties: false
      required: [name, version, source, sinks, gateway]
      properties:
        name: {type: string}
        version: {type: string}
        source:
          type: [object, 'null']
          additionalProperties: false
          required: [kind, address, database]
          properties:
            kind: {type: string}
            address: {type: string}
            database: {type: [string, 'null']}
        sinks: {type: array, items: {type: string}}
        gateway: {type: [string, 'null']}
    Status:
      type: object
      additionalProperties: false
      required: [name, bypass, pipelines]
      properties: {name: {type: string}, bypass: {type: boolean}, pipelines: {type: array,
        items: {$ref: '#/components/schemas/Pipeline'}}}
    Pipeline:
      type: object
      additionalProperties: false
      required: [sink, state, position, lag_ms, retained_log_bytes, changes, rejected, gaps,
        last_gap, last_verify, error, tables]
      properties:
        sink: {type: string, description: 'A sink, or connector:NAME.'}
        state: {enum: [starting, backfilling, streaming, paused, stalled, standby, stopped]}
        position: {type: [string, 'null']}
        lag_ms: {type: [integer, 'null']}
        retained_log_bytes: {type: [integer, 'null']}
        changes: {type: integer}
        rejected: {type: integer}
        gaps: {type: integer}
        last_gap: {type: [string, 'null']}
        last_verify:
          type: [object, 'null']
          additionalProperties: false
          required: [time_ms, rows, missing, extra, different, repaired]
          properties: {time_ms: {type: integer}, rows: {type: integer}, missing: {type: integer},
            extra: {type: integer}, different: {type: integer}, repaired: {type: boolean}}
        error: {oneOf: [{$ref: '#/components/schemas/Problem'}, {type: 'null'}]}
        tables:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [table, state, rows_copied, rows_estimated, rebuilds]
            properties: {table: {type: string}, state: {type: string}, rows_copied: {type: integer},
              rows_estimated: {type: integer}, rebuilds: {type: integer}}
    Inspection:
      type: object
      additionalProperties: false
      required: [table, shape, complete, redis, database, history_key]
      properties:
        table: {type: string}
        shape: {enum: [hash, json]}
        complete: {type: boolean, description: Whether Redis should have every row.}
        redis:
          type: object
          additionalProperties: false
          required: [state, value, error, ttl_ms, stray_fields]
          properties:
            state: {enum: [present, absent, rebuilding, unavailable]}
            value: {description: 'The row as JSON, or null.'}
            error: {oneOf: [{$ref: '#/components/schemas/Problem'}, {type: 'null'}]}
            ttl_ms: {type: [integer, 'null']}
            stray_fields:
              type: integer
              description: A hash's fields that are none of its columns.
        database:
          type: object
          additionalProperties: false
          required: [state, value, error]
          properties:
            state: {enum: [present, absent, filtered, unavailable, none]}
            value: {description: 'The row as JSON, or null.'}
            error: {oneOf: [{$ref: '#/components/schemas/Problem'}, {type: 'null'}]}
        history_key: {type: [string, 'null'], description: The row's `key` in the history.}
    Cache:
      type: object
      additionalProperties: false
      required: [reads, write_behind, entries]
      properties:
        reads:
          type: [object, 'null']
          additionalProperties: false
          required: [near_hits, hits, misses, fills]
          properties: {near_hits: {type: integer}, hits: {type: integer}, misses: {type: integer},
            fills: {type: integer}}
        write_behind:
          type: [object, 'null']
          additionalProperties: false
          required: [depth, error]
          properties: {depth: {type: integer},
            error: {oneOf: [{$ref: '#/components/schemas/Problem'}, {type: 'null'}]}}
        entries:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [key, table, as, load, ttl_ms, write, ready]
            properties:
              key: {type: string}
              table: {type: string}
              as: {enum: [hash, json, set, zset]}
              load: {enum: [all, on_demand]}
              ttl_ms: {type: integer}
              write: {enum: [through, behind, null]}
              ready: {type: boolean}
    Event:
      type: object
      additionalProperties: false
      required: [id, table, key, op, txn, time, before, after]
      properties:
        id: {type: integer}
        table: {type: string}
        key: {type: [string, 'null']}
        op: {enum: [snapshot, insert, update, delete, truncate, gap]}
        txn: {type: [string, 'null']}
        time: {type: string}
        before: {type: [object, 'null']}
        after: {type: [object, 'null']}
        old_key: {type: string, description: Only if the key changed.}
        reason: {type: string, description: Only of a gap.}
    Statistics:
      type: object
      additionalProperties: false
      required: [events, last_id, first_time, last_time, tables, transactions]
      properties:
        events: {type: integer}
        last_id: {type: integer}
        first_time: {type: [string, 'null']}
        last_time: {type: [string, 'null']}
        tables:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [table, snapshot, insert, update, delete, truncate, gap]
            properties:
              table: {type: string}
              snapshot: {type: integer}
              insert: {type: integer}
              update: {type: integer}
              delete: {type: integer}
              truncate: {type: integer}
              gap: {type: integer}
        transactions:
          type: object
          additionalProperties: false
          required: [count, min, median, max, deciles, multi_row_share, histogram]
          properties:
            count: {type: integer}
            min: {type: integer}
            median: {type: number}
            max: {type: integer}
            deciles: {type: array, items: {type: integer}}
            multi_row_share: {type: number}
            histogram:
              type: array
              items: {type: object, additionalProperties: false, required: [rows, transactions],
                properties: {rows: {type: integer}, transactions: {type: integer}}}
    Connector: {type: object, required: [name, config, tasks, type]}
