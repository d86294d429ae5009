-- The name t comes to mean another table with other columns and rows; writes to the old one no
-- longer count.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), legacy INT);
INSERT INTO t VALUES (1, 'anvil', 1), (2, 'bolt', 2), (3, 'clamp', 3);

-- change
CREATE TABLE t_shadow LIKE t;
ALTER TABLE t_shadow DROP COLUMN legacy, ADD COLUMN stock INT NOT NULL DEFAULT 5 AFTER id;
INSERT INTO t_shadow (id, name) SELECT id, name FROM t WHERE id < 3;
RENAME /* cut-over */ TABLE t TO t_retired, t_shadow TO t;
UPDATE t_retired SET name = 'stale' WHERE id = 1;
INSERT INTO t VALUES (4, 9, 'drill');
DROP TABLE t_retired;
