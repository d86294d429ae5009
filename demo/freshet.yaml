name: shop
source: ${SHOP_DATABASE}
redis: ${SHOP_REDIS}
gateway: off
http: off

tables:
  customers: {exclude: [password_hash]}

keys:
  - key: product:{id}
    table: products
  - key: customer:{id}
    table: customers
  - key: order:{id}
    table: orders
    as: json
  - table: order_items
