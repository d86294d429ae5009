-- Row 1 gets in-place edits that leave holes in the binary document; rows 2 and 3 get diff
-- events.
-- engines: mysql

-- setup
CREATE TABLE t (id INT PRIMARY KEY, j JSON, k JSON, n INT);
INSERT INTO t SELECT x, JSON_OBJECT('a', 'a rather long word', 'b', JSON_ARRAY(1, 'two', 3), 'c d', 'gone soon', 'pad', REPEAT('p', 400)), JSON_ARRAY('kept'), 0 FROM (SELECT 1 x UNION SELECT 2 UNION SELECT 3) s;

-- change
UPDATE t SET j = JSON_REMOVE(JSON_SET(j, '$.a', 'short'), '$.b') WHERE id = 1;
SET SESSION binlog_row_value_options = 'PARTIAL_JSON';
UPDATE t SET j = JSON_SET(j, '$.a', 'tiny', '$.b[1]', 'II'), n = 1 WHERE id = 2;
UPDATE t SET j = JSON_REMOVE(j, '$."c d"', '$.b[0]'), n = 2 WHERE id = 3;
SET SESSION binlog_row_value_options = DEFAULT;
