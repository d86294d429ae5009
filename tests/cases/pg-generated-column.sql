-- SELECT * has a column that the PostgreSQL 15 stream never carries, and it changes with its
-- inputs.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, grams int, kilos numeric GENERATED ALWAYS AS (grams * 0.001) STORED, note text);
INSERT INTO t (id, grams, note) VALUES (1, 1500, 'flour'), (2, 250, 'salt');

-- change
INSERT INTO t (id, grams, note) VALUES (3, 40, 'yeast');
UPDATE t SET grams = 2750 WHERE id = 1;
UPDATE t SET grams = NULL WHERE id = 2;
