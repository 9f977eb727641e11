BEGIN TRANSACTION;
CREATE TABLE latest_kickoff_task_outputs (
                            task_id TEXT PRIMARY KEY,
                            task_key TEXT,
                            expected_output TEXT,
                            output JSON,
                            task_index INTEGER,
                            inputs JSON,
                            was_replayed BOOLEAN,
                            timestamp DATETIME DEFAULT CURRENT_TIMESTAMP
                        );
INSERT INTO "latest_kickoff_task_outputs" VALUES('346a1fe2-88b1-4b02-b842-84139f837ff1','9c3d3242aaf1ad32f61f32790b313e70','A note','{"description": "Take notes", "raw": "Ines likes green tea.", "agent": "Clerk"}',0,'{}',0,'2026-12-25 12:39:32');
INSERT INTO "latest_kickoff_task_outputs" VALUES('4ab51334-a8b0-4837-9939-aaf084803d56','9c3d3242aaf1ad32f61f32790b313e70','A note','{"description": "Take notes", "raw": "Der B\u00e4cker \u00f6ffnet um sieben.", "agent": "Clerk"}',1,'{}',0,'2026-12-25 12:39:32');
INSERT INTO "latest_kickoff_task_outputs" VALUES('27f74f69-f53d-47bd-bd5f-687115786930','9c3d3242aaf1ad32f61f32790b313e70','A note','{"description": "Take notes", "raw": "Deploy with PLACEHOLDER_____________________________", "agent": "Clerk"}',2,'{}',0,'2026-12-25 12:39:32');
COMMIT;
