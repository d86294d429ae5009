-- Old rows gain one field and lose another with no row events; only a new Relation message hints
-- at it.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, legacy text, v text);
INSERT INTO t VALUES (1, 'x', 'one'), (2, 'y', 'two');

-- change
ALTER TABLE t ADD COLUMN tier text NOT NULL DEFAULT 'basic', DROP COLUMN legacy;
INSERT INTO t VALUES (3, 'three', 'gold');
