-- SELECT * FROM t includes the children's rows, but only the parent's columns.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
CREATE TABLE t_card (digits int, PRIMARY KEY (id)) INHERITS (t);
CREATE TABLE t_cash (till text, rounded boolean, PRIMARY KEY (id)) INHERITS (t);
INSERT INTO t VALUES (1, 'parent');
INSERT INTO t_card VALUES (2, 'card', 42), (3, 'card', 43);

-- change
INSERT INTO t_cash VALUES (4, 'cash', 'north', true);
UPDATE t SET v = v || '!' WHERE id IN (1, 2);
DELETE FROM t WHERE id = 3;
