"""Three ways to grow one graph of subtasks: ask, report and research."""
