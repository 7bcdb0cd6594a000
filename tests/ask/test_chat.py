from copilot.models import estimate_tokens
from copilot.testing import instant_model
from tests.support.answers import cell, prompts, stated


def test_a_follow_up_keeps_what_it_leaves_unsaid(analyst):
    chat = analyst().chat()
    chat.ask("What was Zephyrine's revenue in 2023?")
    assert stated(chat.ask("and Kestrelway?")) == [cell("KSTW", "income", "total_revenue", 2023)]
    assert stated(chat.ask("What about its net income?")) == [cell("KSTW", "income", "net_income", 2023)]
    assert stated(chat.ask("and in 2021?")) == [cell("KSTW", "income", "net_income", 2021)]


def test_why_and_the_bear_case_build_on_an_analysis_and_its_tables(analyst):
    chat = analyst().chat()
    first = chat.ask("Analyse the fundamentals of NMBW")
    why = chat.ask("why did it fall?")
    assert "capital expenditure rose" in why.answer
    assert why.tables.keys() == first.tables.keys()
    bear = chat.ask("argue the bear case")
    assert cell("NMBW", "cash", "free_cash_flow", 2025) in stated(bear)
    assert cell("NMBW", "income", "total_revenue", 2025) not in stated(bear)


def test_an_ambiguous_company_gets_a_question_back_and_the_reply_settles_it(analyst):
    chat = analyst().chat()
    query = chat.ask("What was Norrowind's revenue in 2024?")
    assert query.clarification and "NRWS" in query.answer and "NRWE" in query.answer
    assert stated(chat.ask("Systems")) == [cell("NRWS", "income", "total_revenue", 2024)]


def test_prompts_stop_growing_however_long_the_conversation(analyst):
    model = instant_model()
    chat, sizes = analyst(model=model).chat(), []
    for _ in range(4):
        for symbol in ("ZPHM", "KSTW", "QLLS", "TRNH"):
            assert chat.ask(f"Analyse the fundamentals of {symbol}").status == "answered"
        sizes.append(max(map(estimate_tokens, prompts(model))))
    assert sizes[-1] == sizes[1] < 4000
