"""From a query to hits and an action. Nothing here touches a database."""
