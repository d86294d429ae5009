-- The binlog holds raw IEEE bits; SELECT rounds FLOAT to 6 digits, or to the declared D, and has
-- its own exponent style.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, f FLOAT, fm FLOAT(20,6), d DOUBLE, dm DOUBLE(12,3));
INSERT INTO t VALUES (1, 0.7, 812.4567, 0.1, 2.5), (2, 7.654321, -0.3, 1e15, -1234567.891), (3, 16777216, 1000000.1, 1.5e-16, 0), (4, 3e20, 0, 123456789012345678, 0.001);

-- change
INSERT INTO t VALUES (101, 0.7, 812.4567, 0.1, 2.5), (102, 7.654321, -0.3, 1e15, -1234567.891), (103, 16777216, 1000000.1, 1.5e-16, 0), (104, 3e20, 0, 123456789012345678, 0.001);
