-- BINARY must be padded back (key included) while VARBINARY and CHAR must not be.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id BINARY(4) PRIMARY KEY, b BINARY(6), v VARBINARY(6), c CHAR(6), n INT);
INSERT INTO t VALUES (0x6B310000, 0x410000000000, 0x4100, 'x  ', 1), (0x6B320000, 0x42, 0x42, 'y', 2), (0x6B333333, 0x434343434343, '', '', 3);

-- change
UPDATE t SET n = 10 WHERE id = 0x6B310000;
DELETE FROM t WHERE id = 0x6B320000;
INSERT INTO t VALUES (0x6B340000, 0x000000000000, 0x0000, ' z ', 4), (0x6B352000, 0x442020202020, 0x4420, '   ', 5);
