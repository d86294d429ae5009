-- The new t has another OID and is outside a FOR TABLE publication.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'old'), (2, 'old');

-- change
CREATE TABLE t_next (id int PRIMARY KEY, v text);
INSERT INTO t_next VALUES (2, 'reloaded'), (3, 'reloaded');
BEGIN;
DROP TABLE t;
ALTER TABLE t_next RENAME TO t;
COMMIT;
INSERT INTO t VALUES (4, 'later');
