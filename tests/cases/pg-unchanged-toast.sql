-- The unchanged marker must keep the field: on an old row, on a row from the same transaction,
-- and across a key change.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, n int, body text);
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
INSERT INTO t SELECT g, 0, repeat(md5(g::text), 300) FROM generate_series(1, 3) g;

-- change
UPDATE t SET n = NULL WHERE id = 1;
UPDATE t SET id = 20 WHERE id = 2;
UPDATE t SET body = NULL WHERE id = 3;
BEGIN;
INSERT INTO t VALUES (4, 0, repeat('slate', 2000));
UPDATE t SET n = 1 WHERE id = 4;
COMMIT;
