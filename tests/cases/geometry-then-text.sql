-- Geometry is SRID plus WKB; text columns after it check that per-column charset metadata stays
-- aligned.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, p POINT, l1 VARCHAR(10) CHARACTER SET latin1, g GEOMETRY, u VARCHAR(10) CHARACTER SET utf8mb4);
INSERT INTO t VALUES (1, ST_GeomFromText('POINT(0 0)'), 'æble', ST_GeomFromText('POLYGON((0 0,4 0,4 3,0 0))'), 'æble'), (2, ST_GeomFromText('POINT(12.5 -33.25)', 4326), 'ü', ST_GeomFromText('GEOMETRYCOLLECTION(POINT(7 8),LINESTRING(0 1,2 5))'), 'ü');

-- change
INSERT INTO t VALUES (101, ST_GeomFromText('POINT(0 0)'), 'æble', ST_GeomFromText('POLYGON((0 0,4 0,4 3,0 0))'), 'æble'), (102, ST_GeomFromText('POINT(12.5 -33.25)', 4326), 'ü', ST_GeomFromText('GEOMETRYCOLLECTION(POINT(7 8),LINESTRING(0 1,2 5))'), 'ü');
