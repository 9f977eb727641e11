BEGIN TRANSACTION;
CREATE TABLE long_term_memories (
                        id INTEGER PRIMARY KEY AUTOINCREMENT,
                        task_description TEXT,
                        metadata TEXT,
                        datetime TEXT,
                        score REAL
                    );
INSERT INTO "long_term_memories" VALUES(1,'Ines likes green tea.','{"suggestions": ["Be brief."], "quality": 8}','1740823200.5',8.0);
INSERT INTO "long_term_memories" VALUES(2,'Der Bäcker öffnet um sieben.','{"suggestions": ["Be brief."], "quality": 8}','1740823200.5',8.0);
INSERT INTO "long_term_memories" VALUES(3,'Deploy with PLACEHOLDER_____________________________','{"suggestions": ["Be brief."], "quality": 8}','1740823200.5',8.0);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('long_term_memories',3);
COMMIT;
