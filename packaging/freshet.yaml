# Freshet's config. `freshet init --source URL` prints one made from a live schema, and
# `freshet check -c FILE` tests one. The options are in share/doc/freshet/docs/configuration.md.

# Processes that share a name stand by for each other.
name: freshet

source:
  url: mysql://freshet@127.0.0.1:3306/shop    # or postgres://
  password_file: /etc/freshet/db-password

redis: redis://127.0.0.1:6379
gateway: 127.0.0.1:6380
http: 127.0.0.1:8380
data_dir: /var/lib/freshet

keys:
  - table: products    # a hash for each row, at products:<id>
