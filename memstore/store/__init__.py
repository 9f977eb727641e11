"""`Store` and the agent handle: the only place that joins the gate, the database, recall and grants."""
