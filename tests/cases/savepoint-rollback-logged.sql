-- After a temporary table is created, MariaDB logs the undone rows and then ROLLBACK TO; MySQL
-- 8.4 logs only the SAVEPOINT.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10));
INSERT INTO t VALUES (1, 'one'), (2, 'two');

-- change
BEGIN;
INSERT INTO t VALUES (3, 'kept');
SAVEPOINT before_try;
INSERT INTO t VALUES (4, 'undone');
UPDATE t SET v = 'undone' WHERE id = 1;
DELETE FROM t WHERE id = 2;
CREATE TEMPORARY TABLE t_scratch (n INT);
ROLLBACK TO SAVEPOINT before_try;
INSERT INTO t VALUES (5, 'kept');
COMMIT;
DROP TEMPORARY TABLE t_scratch;
