-- Any session can shrink the row image; an absent column is unchanged (or its default), not
-- NULL.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT, state VARCHAR(10) DEFAULT 'fresh');
INSERT INTO t VALUES (1, 1, 'one', 'a'), (2, 2, 'two', 'b'), (3, 3, 'three', 'c'), (4, 4, 'four', 'd');

-- change
SET SESSION binlog_row_image = 'NOBLOB';
UPDATE t SET n = 10 WHERE id = 1;
SET SESSION binlog_row_image = 'MINIMAL';
UPDATE t SET n = NULL WHERE id = 2;
UPDATE t SET id = 30 WHERE id = 3;
DELETE FROM t WHERE id = 4;
INSERT INTO t (id, n) VALUES (5, 5);
SET SESSION binlog_row_image = DEFAULT;
