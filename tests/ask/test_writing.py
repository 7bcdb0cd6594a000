"""The writer refers to results, and code renders them."""

from copilot.errors import ModelError

TWO = 'revenue("ZPHM", "2024")\nrevenue("KSTW", "2024")'


def drafts(*texts):
    return [{"answer": text} for text in texts]


def test_nothing_is_added_to_a_good_draft_but_notes(scripted):
    answer = scripted(TWO, writer=drafts("Kestrelway is larger: {r2} against Zephyrine's {r1}."))[0].ask(
        "Larger, 2024?"
    )
    larger, smaller = (figure.text for figure in answer.figures)
    assert answer.answer.split("\n\n")[0] == f"Kestrelway is larger: {larger} against Zephyrine's {smaller}."
    assert answer.status == "answered" and answer.usage.model_calls == 2


def test_a_figure_that_no_result_supports_goes_back_once_and_is_then_marked(scripted):
    copilot, model = scripted(TWO, writer=drafts("Zephyrine had {r1} and Kestrelway had $7.7 billion."))
    answer = copilot.ask("Sales in 2024?")
    assert [request.role for request in model.requests] == ["planner", "writer", "writer"]
    assert "$7.7 billion [untraced]" in answer.answer and answer.status == "partial"


def test_a_draft_that_leaves_out_what_was_asked_gives_way_to_the_results(scripted, calc):
    answer = scripted(TWO, writer=drafts("Zephyrine had {r1}."))[0].ask("Sales in 2024?")
    assert answer.answer == calc(TWO).answer


def test_an_open_question_gets_prose_and_one_table(scripted):
    draft = "Nimbuswick is growing, but it spends heavily. Its revenue was $1.0 trillion. It had {r1}."
    answer = scripted('fundamentals("Nimbuswick")', profile="small", writer=drafts(draft))[0].ask("Analyse Nimbuswick")
    assert answer.answer.startswith("Nimbuswick is growing, but it spends heavily. It had $")
    assert answer.answer.count("| --- |") == 1 and "| Free cash flow |" in answer.answer
    assert answer.status == "answered"


def test_the_results_outlive_a_writer_that_fails(scripted):
    answer = scripted(TWO, writer=ModelError("The server is gone."))[0].ask("Sales in 2024?")
    assert answer.status == "partial" and answer.interrupted and len(answer.figures) == 2


def test_with_no_result_no_writer_is_asked(scripted):
    copilot, model = scripted('discuss(revenue("ZPHM", "2040"))')
    assert copilot.ask("How was 2040?").status == "unanswered"
    assert {request.role for request in model.requests} == {"planner"}
