import re

import httpx

from tests.support.command import child

TOKEN = "0123456789abcdef0123"


def test_serve_makes_a_new_token_and_answers_nobody_without_it(home):
    tokens = []
    for _ in range(2):
        with child("serve", "--sample", "--port", "0") as server:
            address, token = re.search(r"(http://\S+/)\?token=(\w{32,})", server.stderr.readline()).groups()
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as site:
                for path in ("api/v1/runs", "agents.json", f"api/v1/runs?token={token}"):
                    assert site.get(path).status_code == 401
                assert site.post("api/v1/runs", json={"question": "Why?"}).status_code == 401
                site.headers["Authorization"] = f"Bearer {token}"
                assert site.get("api/v1/runs").json() == []
                assert site.get("api/v1/runs", headers={"Host": "other.example"}).status_code == 403
        tokens.append(token)
    assert tokens[0] != tokens[1]


def test_a_token_that_the_user_set_works_and_stays_out_of_logs(monkeypatch):
    monkeypatch.setenv("FINCOPILOT_TOKEN", TOKEN)
    with child("serve", "--sample", "--port", "0") as server:
        line = server.stderr.readline()
        runs = re.search(r"http://\S+/", line)[0] + "api/v1/runs"
        reply = httpx.get(runs, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False)
    assert reply.status_code == 200 and TOKEN not in line
