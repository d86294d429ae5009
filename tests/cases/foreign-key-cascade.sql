-- t changes by two-level ON DELETE CASCADE, ON UPDATE CASCADE and SET NULL with no row event of
-- its own.
-- engines: mysql mariadb

-- setup
CREATE TABLE t_site (id INT PRIMARY KEY);
CREATE TABLE t_shelf (id INT PRIMARY KEY, site INT, FOREIGN KEY (site) REFERENCES t_site (id) ON DELETE CASCADE);
CREATE TABLE t_tag (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, shelf INT, tag INT, FOREIGN KEY (shelf) REFERENCES t_shelf (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (tag) REFERENCES t_tag (id) ON DELETE SET NULL);
INSERT INTO t_site VALUES (1), (2);
INSERT INTO t_shelf VALUES (10, 1), (20, 1), (30, 1), (40, 2);
INSERT INTO t_tag VALUES (7);
INSERT INTO t VALUES (1, 10, NULL), (2, 20, NULL), (3, 30, 7), (4, 40, NULL);

-- change
DELETE FROM t_shelf WHERE id = 10;
UPDATE t_shelf SET id = 21 WHERE id = 20;
DELETE FROM t_tag WHERE id = 7;
DELETE FROM t_site WHERE id = 2;
