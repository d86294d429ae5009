-- BC and five-digit years, infinities and NaN are ordinary values that no native date or number
-- type holds.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, ts timestamp, tz timestamptz, d date, n numeric, f float8, i interval);
INSERT INTO t VALUES (1, '0333-06-07 08:09:10 BC', '0044-01-02 03:04:05+00 BC', '0001-01-01 BC', 'NaN', 'NaN', '-1 year 2 days -00:00:00.5'), (2, 'infinity', '-infinity', 'infinity', 'Infinity', '-Infinity', '100 hours'), (3, '12000-01-01 00:00:00.000001', '2030-03-31 02:30:00+05:45', '20000-02-29', 1e-30, '-0', '0');

-- change
INSERT INTO t VALUES (101, '0333-06-07 08:09:10 BC', '0044-01-02 03:04:05+00 BC', '0001-01-01 BC', 'NaN', 'NaN', '-1 year 2 days -00:00:00.5'), (102, 'infinity', '-infinity', 'infinity', 'Infinity', '-Infinity', '100 hours'), (103, '12000-01-01 00:00:00.000001', '2030-03-31 02:30:00+05:45', '20000-02-29', 1e-30, '-0', '0');
