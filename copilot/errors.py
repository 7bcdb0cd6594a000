"""One family of errors. Each message names the cause and the remedy, and is fit to show to a user."""


class CopilotError(Exception):
    """Something went wrong that the user can understand and mend."""


class UsageError(CopilotError):
    """A question, an option or a file cannot be used as it was given."""


class ModelError(CopilotError):
    """The model cannot be reached or refuses to work."""


class BadReply(ModelError):
    """The model answers, but not in the form that was asked for, even after repair."""


class BudgetSpent(CopilotError):
    """The run has reached its cap on dollars, tokens or time."""


def cuts_short(error: Exception) -> bool:
    """Whether a resumed run may get further: the budget was spent, or the model failed."""
    return isinstance(error, BudgetSpent | ModelError) and not isinstance(error, BadReply)
