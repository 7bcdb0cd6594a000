from hypothesis import given
from hypothesis import strategies as st

from copilot.material.chunks import chunk_spans, sentences
from copilot.material.passages import LONGEST_SENTENCE, best_sentences

FILLER = " ".join(f"Clause number {number} repeats what lawyers always write here." for number in range(900))
FACT = "Cobalt shortages  halted the U.S. plant of Acme Inc. for 3.5 weeks."
PROSE = st.lists(
    st.sampled_from(
        ["Word", "word ", ". ", "\n", "\n\n", "# ", "3.5", "é" * 700, "| ", " ", "a " * 70, "。", "\ud800"]
    ),
    max_size=60,
).map("".join)


def test_the_best_sentence_is_quoted_whole():
    assert best_sentences(f"{FILLER} {FACT} {FILLER}", "a cobalt shortage", 15) == FACT


def test_chunks_are_short_and_end_with_a_sentence():
    chunks = [FILLER[start:end] for start, end in chunk_spans(FILLER)]
    assert all(80 <= len(chunk.split()) <= 120 and chunk.endswith(".") for chunk in chunks[:-1])


def test_abbreviations_and_decimals_end_no_sentence():
    text = "Dr. Lee of Acme Inc. (U.S. unit) paid $3.5 million. It rose 4%. Why?"
    assert [text[start:end] for start, end in sentences(text)][1:] == ["It rose 4%.", "Why?"]


@given(PROSE)
def test_chunks_lose_no_letter_and_stay_short(text):
    chunks = [text[start:end] for start, end in chunk_spans(text)]
    assert "".join("".join(chunks).split()) == "".join(text.split())
    assert all(len(chunk.split()) <= 120 for chunk in chunks)


@given(PROSE, st.integers(1, LONGEST_SENTENCE))
def test_a_quote_stands_in_its_text_letter_for_letter(text, max_words):
    quote = best_sentences(text, "word", max_words)
    assert quote in text and len(quote.split()) <= LONGEST_SENTENCE and bool(quote) == bool(text.strip())
