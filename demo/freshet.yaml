name: shop
source: ${SHOP_DATABASE}
redis: ${SHOP_REDIS}
gateway: 127.0.0.1:${SHOP_GATEWAY_PORT}
http: 127.0.0.1:${SHOP_HTTP_PORT}

tables:
  customers: {exclude: [password_hash]}

history: {tables: [products, orders], keep: 1h}

keys:
  - key: product:{id}
    table: products
    write: through
  - key: customer:{id}
    table: customers
  - key: order:{id}
    table: orders
    as: json
  - table: order_items
  - key: email:{email}
    table: customers
    load: on_demand
    ttl: 10m
  - key: best_sellers
    query: SELECT name, sold FROM products ORDER BY sold DESC LIMIT 3
    refresh: 2s
