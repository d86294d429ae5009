-- Keys swap through a spare value, shift onto each other in one event, and change only in letter
-- case.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id VARCHAR(10) PRIMARY KEY, v VARCHAR(10), x INT);
INSERT INTO t VALUES ('a', 'was-a', 1), ('b', 'was-b', NULL), ('1', 'was-1', 1), ('2', 'was-2', NULL), ('3', 'was-3', 3), ('case', 'lower', 0);

-- change
BEGIN;
UPDATE t SET id = 'spare' WHERE id = 'a';
UPDATE t SET id = 'a' WHERE id = 'b';
UPDATE t SET id = 'b' WHERE id = 'spare';
COMMIT;
UPDATE t SET id = CAST(id + 1 AS CHAR) WHERE id IN ('1', '2', '3') ORDER BY id DESC;
UPDATE t SET id = 'CASE' WHERE id = 'case';
