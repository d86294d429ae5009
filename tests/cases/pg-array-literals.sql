-- Array text with quoting, NULLs, dimensions and backslashes must be the same by snapshot and by
-- stream.
-- engines: postgres

-- setup
CREATE TABLE t (id int PRIMARY KEY, words text[], grid int[], blobs bytea[], plain text);
INSERT INTO t VALUES (1, ARRAY['null', NULL, 'NULL', '', 'x,y', '{z}'], '{{5,6},{7,NULL}}', ARRAY['\x00ff'::bytea], '\N'), (2, ARRAY['say "hi"', E'back\\slash', E'tab\tline\n'], '[-1:0]={8,9}', '{}', E'a\tb\r\nc\\'), (3, '{}', '{}', NULL, '');

-- change
INSERT INTO t VALUES (101, ARRAY['null', NULL, 'NULL', '', 'x,y', '{z}'], '{{5,6},{7,NULL}}', ARRAY['\x00ff'::bytea], '\N'), (102, ARRAY['say "hi"', E'back\\slash', E'tab\tline\n'], '[-1:0]={8,9}', '{}', E'a\tb\r\nc\\'), (103, '{}', '{}', NULL, '');
