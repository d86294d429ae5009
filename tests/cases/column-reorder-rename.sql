-- Same-typed columns (and the key) change place and name between writes; untouched rows need the
-- new field name.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, w INT, h INT, d INT);
INSERT INTO t VALUES (1, 11, 12, 13), (2, 21, 22, 23);

-- change
INSERT INTO t (id, w, h, d) VALUES (3, 31, 32, 33);
ALTER TABLE t RENAME COLUMN h TO height;
INSERT INTO t (id, w, height, d) VALUES (4, 41, 42, 43);
ALTER TABLE t MODIFY d INT FIRST, MODIFY w INT AFTER height;
INSERT INTO t (id, w, height, d) VALUES (5, 51, 52, 53);
DELETE FROM t WHERE id = 2;
