"""The planner, the subtask agent, the writer and the reviewer."""
