-- The binlog carries the invisible column and SELECT * does not; generated columns appear in
-- both.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, audit INT INVISIBLE DEFAULT 77, qty INT, twice INT AS (qty * 2) VIRTUAL, label VARCHAR(20) AS (CONCAT('q', qty)) STORED, note VARCHAR(20));
INSERT INTO t (id, qty, note) VALUES (1, 3, 'first'), (2, 4, 'second');

-- change
INSERT INTO t (id, audit, qty, note) VALUES (3, 5, 6, 'third');
UPDATE t SET qty = NULL WHERE id = 1;
UPDATE t SET audit = 9 WHERE id = 2;
