name: orders
source: ${ORDERS_DATABASE}    # mysql://user:password@host:3306/orders_db
redis: ${ORDERS_REDIS}        # redis://host:6379

keys:
  - {key: "ORDER_{id}", table: orders, as: json}

kafka:
  brokers: ${ORDERS_KAFKA}    # host:9092
  prefix: dbserver1
  tables: [orders]
  decimals: string

search:
  url: ${ORDERS_SEARCH}       # http://host:9200
  indexes:
    - table: orders
      embed:
        buyer: {table: customers, match: {id: customer_id}, columns: [name]}

history: {tables: [orders]}
