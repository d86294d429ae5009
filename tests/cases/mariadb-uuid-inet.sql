-- SELECT shows text while the binlog has packed bytes with trailing zeros cut off.
-- engines: mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, u UUID, a6 INET6, a4 INET4);
INSERT INTO t VALUES (1, '0a1b2c3d-4e5f-11ee-8a00-112233440000', '2001:db8::', '192.0.2.0'), (2, 'f0e1d2c3-b4a5-4697-8879-6a5b4c3d2e1f', '::ffff:198.51.100.7', '203.0.113.255'), (3, '00000000-0000-0000-0000-000000000000', '::', '0.0.0.0');

-- change
INSERT INTO t VALUES (101, '0a1b2c3d-4e5f-11ee-8a00-112233440000', '2001:db8::', '192.0.2.0'), (102, 'f0e1d2c3-b4a5-4697-8879-6a5b4c3d2e1f', '::ffff:198.51.100.7', '203.0.113.255'), (103, '00000000-0000-0000-0000-000000000000', '::', '0.0.0.0');
