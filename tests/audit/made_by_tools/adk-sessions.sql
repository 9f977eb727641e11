BEGIN TRANSACTION;
CREATE TABLE adk_internal_metadata (
	"key" VARCHAR(128) NOT NULL, 
	value VARCHAR(256) NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "adk_internal_metadata" VALUES('schema_version','1');
CREATE TABLE app_states (
	app_name VARCHAR(128) NOT NULL, 
	state TEXT NOT NULL, 
	update_time DATETIME NOT NULL, 
	PRIMARY KEY (app_name)
);
INSERT INTO "app_states" VALUES('shop','{}','2026-12-25 12:38:34');
CREATE TABLE events (
	id VARCHAR(128) NOT NULL, 
	app_name VARCHAR(128) NOT NULL, 
	user_id VARCHAR(128) NOT NULL, 
	session_id VARCHAR(128) NOT NULL, 
	invocation_id VARCHAR(256) NOT NULL, 
	timestamp DATETIME NOT NULL, 
	event_data TEXT, 
	PRIMARY KEY (id, app_name, user_id, session_id), 
	FOREIGN KEY(app_name, user_id, session_id) REFERENCES sessions (app_name, user_id, id) ON DELETE CASCADE
);
INSERT INTO "events" VALUES('8983a9ee-a53b-43e5-994f-e4e69ba2e4da','shop','ines','chat','turn','2026-12-25 12:38:34.232023','{"content": {"parts": [{"text": "Ines likes green tea."}], "role": "user"}, "id": "8983a9ee-a53b-43e5-994f-e4e69ba2e4da", "invocation_id": "turn", "author": "user", "actions": {"state_delta": {}, "artifact_delta": {}, "requested_auth_configs": {}, "requested_tool_confirmations": {}}, "node_info": {"path": ""}, "timestamp": 1798202314.2320225}');
INSERT INTO "events" VALUES('0e245236-7af3-400d-89f7-726bf68f7191','shop','ines','chat','turn','2026-12-25 12:38:34.380810','{"content": {"parts": [{"text": "Der Bäcker öffnet um sieben."}], "role": "model"}, "id": "0e245236-7af3-400d-89f7-726bf68f7191", "invocation_id": "turn", "author": "model", "actions": {"state_delta": {}, "artifact_delta": {}, "requested_auth_configs": {}, "requested_tool_confirmations": {}}, "node_info": {"path": ""}, "timestamp": 1798202314.3808105}');
INSERT INTO "events" VALUES('57954aeb-1476-4152-b0fb-c30cf7ae8243','shop','ines','chat','turn','2026-12-25 12:38:34.495815','{"content": {"parts": [{"function_response": {"name": "notes", "response": {"result": "Deploy with PLACEHOLDER_____________________________"}}}], "role": "user"}, "id": "57954aeb-1476-4152-b0fb-c30cf7ae8243", "invocation_id": "turn", "author": "user", "actions": {"state_delta": {}, "artifact_delta": {}, "requested_auth_configs": {}, "requested_tool_confirmations": {}}, "node_info": {"path": ""}, "timestamp": 1798202314.4958148}');
CREATE TABLE sessions (
	app_name VARCHAR(128) NOT NULL, 
	user_id VARCHAR(128) NOT NULL, 
	id VARCHAR(128) NOT NULL, 
	state TEXT NOT NULL, 
	create_time DATETIME NOT NULL, 
	update_time DATETIME NOT NULL, 
	PRIMARY KEY (app_name, user_id, id)
);
INSERT INTO "sessions" VALUES('shop','ines','chat','{}','2026-12-25 12:38:34.155530','2026-12-25 12:38:34.495815');
CREATE TABLE user_states (
	app_name VARCHAR(128) NOT NULL, 
	user_id VARCHAR(128) NOT NULL, 
	state TEXT NOT NULL, 
	update_time DATETIME NOT NULL, 
	PRIMARY KEY (app_name, user_id)
);
INSERT INTO "user_states" VALUES('shop','ines','{}','2026-12-25 12:38:34');
CREATE INDEX idx_events_app_user_session_ts_id ON events (app_name, user_id, session_id, timestamp DESC, id DESC);
COMMIT;
