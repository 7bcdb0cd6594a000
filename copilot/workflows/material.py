"""What the planner is told of the user's own tables and documents."""

from copilot.runtime.run import Run
from copilot.workflows.files import files_context
from copilot.workflows.reading import documents_context


async def material_context(run: Run, question: str) -> list[str]:
    return [*await files_context(run), *await documents_context(run, question)]
