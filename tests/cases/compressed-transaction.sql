-- One session can turn on zstd compression, wrapping its row events in a single payload event.
-- engines: mysql

-- setup
CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
INSERT INTO t VALUES (1, 'one'), (2, 'two');

-- change
SET SESSION binlog_transaction_compression = ON;
BEGIN;
INSERT INTO t VALUES (3, REPEAT('moss ', 4000)), (4, REPEAT('fern ', 4000));
UPDATE t SET v = NULL WHERE id = 1;
DELETE FROM t WHERE id = 2;
COMMIT;
SET SESSION binlog_transaction_compression = DEFAULT;
INSERT INTO t VALUES (5, 'plain');
