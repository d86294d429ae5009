-- A history file of format 1, for test_stored_formats.py.
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1179800392;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE baseline (
  table_name TEXT, key TEXT, event INTEGER NOT NULL, after TEXT NOT NULL,
  UNIQUE (table_name, key));
CREATE TABLE breaks (
  id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, kind TEXT NOT NULL, event INTEGER NOT NULL,
  since_us INTEGER NOT NULL, time_us INTEGER NOT NULL, snapshot TEXT, snapshot_end INTEGER);
INSERT INTO "breaks" VALUES(1,'customers','start',0,0,1798906525610282,'ended',1);
INSERT INTO "breaks" VALUES(2,'orders','start',0,0,1798906525610282,'ended',2);
CREATE TABLE checkpoints (part TEXT PRIMARY KEY, checkpoint TEXT NOT NULL);
INSERT INTO "checkpoints" VALUES('','freshet-checkpoint 1 
at 12958878042102185785%2015171260128307024640%208 binlog1%7C1%3B0-1-31%3B62696e6c6f672e303030303031%3B1%3B8881%3B1798906523%3B893%3B2544919921%3B0%3B0 0 
links orders 4241bc33f920eaa8 ready 
feed customers acfa09c0d22fa489 ready 
feed orders b20aa2e2d0686929 ready 
');
CREATE TABLE events (
  id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, key TEXT, old_key TEXT, op TEXT NOT NULL,
  txn TEXT, time_us INTEGER NOT NULL, before TEXT, after TEXT, reason TEXT);
INSERT INTO "events" VALUES(1,'customers','1',NULL,'snapshot',NULL,1798906525611069,NULL,'{"id":1,"name":"Ada","joined":"2020-02-03"}',NULL);
INSERT INTO "events" VALUES(2,'orders','7',NULL,'snapshot',NULL,1798906525611757,NULL,'{"id":7,"customer":1,"total":9.50,"note":null}',NULL);
INSERT INTO "events" VALUES(3,'customers','1',NULL,'update','0-1-29',1798906525000000,'{"id":1,"name":"Ada","joined":"2020-02-03"}','{"id":1,"name":"Grace","joined":"2020-02-03"}',NULL);
INSERT INTO "events" VALUES(4,'orders','8','7','update','0-1-30',1798906525000000,'{"id":7,"customer":1,"total":9.50,"note":null}','{"id":8,"customer":1,"total":9.50,"note":null}',NULL);
INSERT INTO "events" VALUES(5,'customers','1',NULL,'delete','0-1-31',1798906525000000,'{"id":1,"name":"Grace","joined":"2020-02-03"}',NULL,NULL);
INSERT INTO "events" VALUES(6,'orders','8',NULL,'delete','0-1-31',1798906525000000,'{"id":8,"customer":1,"total":9.50,"note":null}',NULL,NULL);
CREATE TABLE followed (table_name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "followed" VALUES('customers');
INSERT INTO "followed" VALUES('orders');
CREATE TABLE keys (hash INTEGER, event INTEGER, PRIMARY KEY (hash, event)) WITHOUT ROWID;
CREATE TABLE links (table_name TEXT, link BLOB, PRIMARY KEY (table_name, link)) WITHOUT ROWID;
CREATE TABLE recent_keys (hash INTEGER, event INTEGER, PRIMARY KEY (hash, event)) WITHOUT ROWID;
INSERT INTO "recent_keys" VALUES(320464868223,2);
INSERT INTO "recent_keys" VALUES(320464868223,4);
INSERT INTO "recent_keys" VALUES(52754377420036,4);
INSERT INTO "recent_keys" VALUES(52754377420036,6);
INSERT INTO "recent_keys" VALUES(63109907293788,1);
INSERT INTO "recent_keys" VALUES(63109907293788,3);
INSERT INTO "recent_keys" VALUES(63109907293788,5);
CREATE TABLE state (
  last_id INTEGER, expired_id INTEGER, expired_us INTEGER, latest_time_us INTEGER,
  recent_keys INTEGER, sweep_hash INTEGER, file INTEGER);
INSERT INTO "state" VALUES(6,0,0,1798906525611757,7,0,48638536065);
CREATE TABLE transaction_sizes (events INTEGER PRIMARY KEY, transactions INTEGER NOT NULL);
INSERT INTO "transaction_sizes" VALUES(1,2);
INSERT INTO "transaction_sizes" VALUES(2,1);
CREATE TABLE transactions (
  txn TEXT, time_us INTEGER, events INTEGER NOT NULL,
  first_event INTEGER NOT NULL, last_event INTEGER NOT NULL,
  PRIMARY KEY (txn, time_us)) WITHOUT ROWID;
INSERT INTO "transactions" VALUES('0-1-29',1798906525000000,1,3,3);
INSERT INTO "transactions" VALUES('0-1-30',1798906525000000,1,4,4);
INSERT INTO "transactions" VALUES('0-1-31',1798906525000000,2,5,6);
CREATE TABLE zones (
  zone INTEGER, table_name TEXT, op INTEGER, events INTEGER NOT NULL,
  first_event INTEGER NOT NULL, last_event INTEGER NOT NULL,
  min_time_us INTEGER NOT NULL, max_time_us INTEGER NOT NULL,
  PRIMARY KEY (zone, table_name, op)) WITHOUT ROWID;
INSERT INTO "zones" VALUES(0,'customers',0,1,1,1,1798906525611069,1798906525611069);
INSERT INTO "zones" VALUES(0,'customers',2,1,3,3,1798906525000000,1798906525000000);
INSERT INTO "zones" VALUES(0,'customers',3,1,5,5,1798906525000000,1798906525000000);
INSERT INTO "zones" VALUES(0,'orders',0,1,2,2,1798906525611757,1798906525611757);
INSERT INTO "zones" VALUES(0,'orders',2,1,4,4,1798906525000000,1798906525000000);
INSERT INTO "zones" VALUES(0,'orders',3,1,6,6,1798906525000000,1798906525000000);
CREATE INDEX breaks_by_table ON breaks (table_name);
COMMIT;
