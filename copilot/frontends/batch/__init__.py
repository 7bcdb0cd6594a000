"""Many questions or reports, on DBOS queues, under one budget."""
