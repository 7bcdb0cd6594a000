"""What the planner is told of the user's own tables and documents."""

from copilot.agents.planner import Context
from copilot.runtime.run import Run
from copilot.workflows.files import files_context
from copilot.workflows.reading import documents_context


async def material_context(run: Run, question: str, *further: str) -> Context:
    tables, documents = await files_context(run), await documents_context(run, question)
    return Context([*tables, *documents.lines, *further], documents.menus)
