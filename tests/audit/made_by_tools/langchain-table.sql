BEGIN TRANSACTION;
CREATE TABLE message_store (
	id INTEGER NOT NULL, 
	session_id TEXT, 
	message TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "message_store" VALUES(1,'chat','{"type": "human", "data": {"content": "Ines likes green tea.", "additional_kwargs": {}, "response_metadata": {}, "type": "human", "name": null, "id": "lc_2c42bc56-6a1a-4464-9642-34d6d03f9561"}}');
INSERT INTO "message_store" VALUES(2,'chat','{"type": "ai", "data": {"content": [{"type": "text", "text": "Der B\u00e4cker \u00f6ffnet um sieben."}], "additional_kwargs": {}, "response_metadata": {}, "type": "ai", "name": null, "id": "lc_502c87cc-f426-411a-bc7e-bb0511e2d4d6", "tool_calls": [], "invalid_tool_calls": [], "usage_metadata": null}}');
INSERT INTO "message_store" VALUES(3,'chat','{"type": "ai", "data": {"content": "", "additional_kwargs": {}, "response_metadata": {}, "type": "ai", "name": null, "id": "lc_6b50b0f2-a77b-41d6-995d-9056cc30928d", "tool_calls": [{"name": "notes", "args": {}, "id": "call-1", "type": "tool_call"}], "invalid_tool_calls": [], "usage_metadata": null}}');
INSERT INTO "message_store" VALUES(4,'chat','{"type": "tool", "data": {"content": "Deploy with PLACEHOLDER_____________________________", "additional_kwargs": {}, "response_metadata": {}, "type": "tool", "name": null, "id": "lc_99af86d9-2925-4399-9526-4441c631a12a", "tool_call_id": "call-1", "artifact": null, "status": "success"}}');
COMMIT;
