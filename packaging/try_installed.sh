#!/usr/bin/env bash
# Run by prove.sh inside a bare root: installs /tmp/freshet.deb, and follows docs/operations.md.
set -euxo pipefail

bash /tmp/apt-install.sh /tmp/freshet.deb
freshet --version
bash /tmp/apt-install.sh mariadb-server redis-server iproute2

# The sample config has the usual ports, which the host may be using.
exec unshare --net bash -euxo pipefail <<'EOF'
ip link set lo up
install -d -o mysql /run/mysqld
mariadbd --user=mysql --log-bin --binlog-format=ROW --binlog-row-metadata=FULL --skip-name-resolve &
redis-server --bind 127.0.0.1 --save '' &
mariadb-admin --wait=6 ping
mariadb -e "CREATE DATABASE shop; CREATE TABLE shop.products (id INT PRIMARY KEY, name TEXT);
  CREATE USER freshet@127.0.0.1 IDENTIFIED BY 'sesame';
  GRANT SELECT, REPLICATION SLAVE, BINLOG MONITOR ON *.* TO freshet@127.0.0.1"
echo sesame | install -g freshet -m 0640 /dev/stdin /etc/freshet/db-password

as_freshet=(setpriv --reuid freshet --regid freshet --clear-groups --no-new-privs)
"${as_freshet[@]}" $(sed -n 's/^ExecStart=//p' /usr/lib/systemd/system/freshet.service) &
service=$!
mariadb -e "INSERT INTO shop.products VALUES (1, 'kettle')"
"${as_freshet[@]}" freshet wait -c /etc/freshet/freshet.yaml
[[ $(redis-cli HGET products:1 name) == kettle ]]
kill $service
wait $service

echo '# edited' >>/etc/freshet/freshet.yaml
touch /var/lib/freshet/history
dpkg --install /tmp/freshet.deb
grep '^# edited' /etc/freshet/freshet.yaml
dpkg --purge freshet
[[ ! -e /usr/bin/freshet && ! -e /etc/freshet/freshet.yaml && -e /var/lib/freshet/history ]]
EOF
