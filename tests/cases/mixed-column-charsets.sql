-- Each column has its own charset; a CHAR wider than 255 bytes also hides length bits in its
-- type byte.
-- engines: mysql mariadb

-- setup
CREATE TABLE t (id INT PRIMARY KEY, g VARCHAR(20) CHARACTER SET gbk, raw BLOB, u16 VARCHAR(20) CHARACTER SET utf16, u2 CHAR(8) CHARACTER SET ucs2, u32 CHAR(70) CHARACTER SET utf32, wide CHAR(100)) CHARACTER SET utf8mb4;
INSERT INTO t VALUES (1, '绿茶两杯', 'plain', 'kite 🪁', 'Ωмега ', 'a😀 ', REPEAT('🌲', 100)), (2, _gbk 0x955C, '', '', '', '', 'ascii');

-- change
INSERT INTO t VALUES (101, '绿茶两杯', 'plain', 'kite 🪁', 'Ωмега ', 'a😀 ', REPEAT('🌲', 100)), (102, _gbk 0x955C, '', '', '', '', 'ascii');
