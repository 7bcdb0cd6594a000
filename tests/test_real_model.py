import json
import subprocess
import sys

import pytest

from copilot.workflows.second_try import DOUBT
from tests.support.peers_chain import QUESTION, check_chain

MODEL = "local:HuggingFaceTB/SmolLM3-3B"


@pytest.mark.real_model
@pytest.mark.timeout(1800)
def test_the_real_small_model_answers_the_peers_chain(indexed_home, recordings):
    """In a child, as a user runs it: the first run downloads and converts the weights."""
    command = [sys.executable, "-m", "copilot", "ask", QUESTION, "--json", "--model", MODEL, "--recordings", recordings]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    answer = json.loads(done.stdout)
    print(answer["answer"], answer["usage"])
    assert "SmolLM3-3B" in answer["model"] and answer["usage"]["output_tokens"] > 0
    check_chain(answer, [DOUBT])  # the second try is sampled, and may differ with the processor or the date
