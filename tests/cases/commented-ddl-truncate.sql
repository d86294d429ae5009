-- Real DDL hides behind comments and inside versioned comments; DDL text inside a comment or
-- string is not DDL.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
CREATE TABLE t_other (id INT PRIMARY KEY);
INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);

-- change
/* deploy step 4 */ alter /* x */ table `t` drop column a;
INSERT INTO t VALUES (3, 30);
-- nightly reset
# second note
/*!50000 TRUNCATE */ `t`;
INSERT INTO t VALUES (4, 40);
/* TRUNCATE t */ ALTER TABLE t_other COMMENT 'DROP TABLE t';
INSERT INTO t VALUES (5, 50);
