-- Rows leave and join t through partition DDL alone.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE t_a PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TABLE t_b PARTITION OF t FOR VALUES FROM (10) TO (20);
CREATE TABLE t_c (id int PRIMARY KEY, v text);
INSERT INTO t VALUES (1, 'detached'), (11, 'truncated');
INSERT INTO t_c VALUES (21, 'attached');

-- change
ALTER TABLE t DETACH PARTITION t_a;
ALTER TABLE t ATTACH PARTITION t_c FOR VALUES FROM (20) TO (30);
TRUNCATE t_b;
INSERT INTO t VALUES (12, 'later');
