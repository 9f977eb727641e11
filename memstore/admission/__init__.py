"""The write gate: findings and rules give a decision. Nothing here touches a database."""
