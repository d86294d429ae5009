-- The undone part exceeds the default 64 MB logical_decoding_work_mem, so it is streamed or
-- spilled before the abort.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
ALTER TABLE t ALTER v SET STORAGE PLAIN;
INSERT INTO t VALUES (1, 'start');

-- change
BEGIN;
INSERT INTO t SELECT g, 'kept' FROM generate_series(2, 2000) g;
SAVEPOINT bulk;
DELETE FROM t WHERE id = 1;
INSERT INTO t SELECT g, repeat('u', 7000) FROM generate_series(10001, 20500) g;
ROLLBACK TO SAVEPOINT bulk;
INSERT INTO t VALUES (2001, 'tail');
COMMIT;
