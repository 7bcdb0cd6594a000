"""What the planner is told of the user's own tables and documents."""

from copilot.runtime.run import Run


async def material_context(run: Run, question: str) -> list[str]:
    return [f"The user's table {table.info.provider}: {', '.join(table.columns[:20])}" for table in run.user_tables]
