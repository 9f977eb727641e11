BEGIN TRANSACTION;
CREATE TABLE adk_memory_metadata (
  key TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
INSERT INTO "adk_memory_metadata" VALUES('schema_version','1');
CREATE TABLE memory_events (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  app_name TEXT NOT NULL,
  user_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  event_id TEXT NOT NULL,
  author TEXT NOT NULL,
  timestamp REAL NOT NULL,
  content_json TEXT NOT NULL,
  search_text TEXT NOT NULL,
  UNIQUE(app_name, user_id, session_id, event_id)
);
INSERT INTO "memory_events" VALUES(1,'shop','ines','chat','0de50297-8ab2-44ff-9d93-eb9b34fe253e','user',1.79820231483165812497e+09,'{"parts":[{"text":"Ines likes green tea."}],"role":"user"}','ines likes green tea.');
INSERT INTO "memory_events" VALUES(2,'shop','ines','chat','2053ea93-df2f-4d3a-9562-2588db24c9d0','model',1.79820231488867712018e+09,'{"parts":[{"text":"Der Bäcker öffnet um sieben."}],"role":"model"}','der bäcker öffnet um sieben.');
INSERT INTO "memory_events" VALUES(3,'shop','ines','chat','c9f5667c-fef6-4f86-ba6d-63e5cc5fafdb','user',1.79820231492471599571e+09,'{"parts":[{"text":"Deploy with PLACEHOLDER_____________________________"}],"role":"user"}','deploy with placeholder_____________________________');
PRAGMA writable_schema=ON;
INSERT INTO sqlite_master(type,name,tbl_name,rootpage,sql)VALUES('table','memory_events_fts','memory_events_fts',0,'CREATE VIRTUAL TABLE memory_events_fts
USING fts5(
  search_text,
  content=''memory_events'',
  content_rowid=''id'',
  tokenize=''unicode61''
)');
INSERT INTO "memory_events_fts" VALUES('ines likes green tea.');
INSERT INTO "memory_events_fts" VALUES('der bäcker öffnet um sieben.');
INSERT INTO "memory_events_fts" VALUES('deploy with placeholder_____________________________');
CREATE TABLE 'memory_events_fts_config'(k PRIMARY KEY, v) WITHOUT ROWID;
INSERT INTO "memory_events_fts_config" VALUES('version',4);
CREATE TABLE 'memory_events_fts_data'(id INTEGER PRIMARY KEY, block BLOB);
INSERT INTO "memory_events_fts_data" VALUES(1,X'030C');
INSERT INTO "memory_events_fts_data" VALUES(10,X'000000000103030003010101020101030101');
INSERT INTO "memory_events_fts_data" VALUES(137438953473,X'000000290630677265656E0102040104696E657301020201056C696B65730102030103746561010205040A090A');
INSERT INTO "memory_events_fts_data" VALUES(274877906945,X'0000003407306261636B6572020203010364657202020201066F66666E6574020204010673696562656E0202060102756D020205040B080B0B');
INSERT INTO "memory_events_fts_data" VALUES(412316860417,X'0000002807306465706C6F79030202010B706C616365686F6C646572030204010477697468030203040B10');
CREATE TABLE 'memory_events_fts_docsize'(id INTEGER PRIMARY KEY, sz BLOB);
INSERT INTO "memory_events_fts_docsize" VALUES(1,X'04');
INSERT INTO "memory_events_fts_docsize" VALUES(2,X'05');
INSERT INTO "memory_events_fts_docsize" VALUES(3,X'03');
CREATE TABLE 'memory_events_fts_idx'(segid, term, pgno, PRIMARY KEY(segid, term)) WITHOUT ROWID;
INSERT INTO "memory_events_fts_idx" VALUES(1,X'',2);
INSERT INTO "memory_events_fts_idx" VALUES(2,X'',2);
INSERT INTO "memory_events_fts_idx" VALUES(3,X'',2);
CREATE INDEX idx_memory_events_scope
ON memory_events(app_name, user_id, timestamp DESC);
CREATE TRIGGER memory_events_ai
AFTER INSERT ON memory_events BEGIN
  INSERT INTO memory_events_fts(rowid, search_text)
  VALUES (new.id, new.search_text);
END;
CREATE TRIGGER memory_events_ad
AFTER DELETE ON memory_events BEGIN
  INSERT INTO memory_events_fts(memory_events_fts, rowid, search_text)
  VALUES('delete', old.id, old.search_text);
END;
CREATE TRIGGER memory_events_au
AFTER UPDATE OF search_text ON memory_events BEGIN
  INSERT INTO memory_events_fts(memory_events_fts, rowid, search_text)
  VALUES('delete', old.id, old.search_text);
  INSERT INTO memory_events_fts(rowid, search_text)
  VALUES (new.id, new.search_text);
END;
PRAGMA writable_schema=OFF;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('memory_events',3);
COMMIT;
