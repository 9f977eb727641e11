BEGIN TRANSACTION;
CREATE TABLE app_states (
    app_name TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    update_time REAL NOT NULL
);
CREATE TABLE events (
    id TEXT NOT NULL,
    app_name TEXT NOT NULL,
    user_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    invocation_id TEXT NOT NULL,
    timestamp REAL NOT NULL,
    event_data TEXT NOT NULL,
    PRIMARY KEY (app_name, user_id, session_id, id),
    FOREIGN KEY (app_name, user_id, session_id) REFERENCES sessions(app_name, user_id, id) ON DELETE CASCADE
);
INSERT INTO "events" VALUES('0de50297-8ab2-44ff-9d93-eb9b34fe253e','shop','ines','chat','turn',1.79820231483165812497e+09,'{"content":{"parts":[{"text":"Ines likes green tea."}],"role":"user"},"id":"0de50297-8ab2-44ff-9d93-eb9b34fe253e","invocation_id":"turn","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798202314.8316581}');
INSERT INTO "events" VALUES('2053ea93-df2f-4d3a-9562-2588db24c9d0','shop','ines','chat','turn',1.79820231488867712018e+09,'{"content":{"parts":[{"text":"Der Bäcker öffnet um sieben."}],"role":"model"},"id":"2053ea93-df2f-4d3a-9562-2588db24c9d0","invocation_id":"turn","author":"model","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798202314.8886771}');
INSERT INTO "events" VALUES('c9f5667c-fef6-4f86-ba6d-63e5cc5fafdb','shop','ines','chat','turn',1.79820231492471599571e+09,'{"content":{"parts":[{"text":"Deploy with PLACEHOLDER_____________________________"}],"role":"user"},"id":"c9f5667c-fef6-4f86-ba6d-63e5cc5fafdb","invocation_id":"turn","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798202314.924716}');
CREATE TABLE sessions (
    app_name TEXT NOT NULL,
    user_id TEXT NOT NULL,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    create_time REAL NOT NULL,
    update_time REAL NOT NULL,
    PRIMARY KEY (app_name, user_id, id)
);
INSERT INTO "sessions" VALUES('shop','ines','chat','{}',1.79820231464479923246e+09,1.79820231492471599571e+09);
CREATE TABLE user_states (
    app_name TEXT NOT NULL,
    user_id TEXT NOT NULL,
    state TEXT NOT NULL,
    update_time REAL NOT NULL,
    PRIMARY KEY (app_name, user_id)
);
COMMIT;
