-- Binary JSON embeds typed scalars, switches to 4-byte offsets past 64 KB, and can be zero bytes
-- long.
-- engines: mysql

-- setup
SET SESSION sql_mode = '';
CREATE TABLE t (id INT PRIMARY KEY, j JSON NOT NULL);
INSERT INTO t VALUES (1, JSON_OBJECT('price', CAST(0.40 AS DECIMAL(3,2)), 'debt', CAST(-12345678901.5 AS DECIMAL(30,9)))), (2, JSON_ARRAY(DATE '2030-02-03', TIMESTAMP '2030-02-03 04:05:06.070000', TIME '-30:00:00.25', x'CAFE00', b'101')), (3, CAST(CAST(6.25 AS DECIMAL(3,2)) AS JSON)), (4, '{"u": 18446744073709551615, "i": -40000, "d": 1e21, "w": 2.0, "n": null, "": []}'), (5, JSON_OBJECT('pad', REPEAT('q', 70000), 'n', 70000, 'in', JSON_ARRAY(1, -70000, TRUE))), (6, NULL);
SET SESSION sql_mode = DEFAULT;

-- change
SET SESSION sql_mode = '';
INSERT INTO t VALUES (101, JSON_OBJECT('price', CAST(0.40 AS DECIMAL(3,2)), 'debt', CAST(-12345678901.5 AS DECIMAL(30,9)))), (102, JSON_ARRAY(DATE '2030-02-03', TIMESTAMP '2030-02-03 04:05:06.070000', TIME '-30:00:00.25', x'CAFE00', b'101')), (103, CAST(CAST(6.25 AS DECIMAL(3,2)) AS JSON)), (104, '{"u": 18446744073709551615, "i": -40000, "d": 1e21, "w": 2.0, "n": null, "": []}'), (105, JSON_OBJECT('pad', REPEAT('q', 70000), 'n', 70000, 'in', JSON_ARRAY(1, -70000, TRUE))), (106, NULL);
SET SESSION sql_mode = DEFAULT;
