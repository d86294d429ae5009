name: shop
source: mysql://freshet:${DB_PASSWORD}@database:3306/shop
redis: redis://redis:6379
gateway: 0.0.0.0:6380
http: {listen: "0.0.0.0:8380", token: "${HTTP_TOKEN}"}
data_dir: /var/lib/freshet

keys:
  - table: "*"
history: {tables: "*", keep: 7d}
