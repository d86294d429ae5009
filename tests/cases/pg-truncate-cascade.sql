-- t is emptied through another table, in the middle of a transaction; only rows written
-- afterwards survive.
-- engines: postgres

-- setup
CREATE TABLE t_owner (id int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, owner int REFERENCES t_owner, v text);
INSERT INTO t_owner VALUES (1);
INSERT INTO t VALUES (1, 1, 'old'), (2, 1, 'old');

-- change
BEGIN;
INSERT INTO t VALUES (3, 1, 'before');
TRUNCATE t_owner CASCADE;
INSERT INTO t VALUES (2, NULL, 'after');
COMMIT;
