from tests.support.questions import GROWN


def test_a_worksheet_is_saved_run_for_other_companies_and_deleted(site):
    path = "/api/v1/sheets/next year"
    saving = {"run_id": site.ask(GROWN)["run_id"]}
    assert site.put(path, json=saving).json()["question"] == GROWN
    refused = site.put(path, json=saving)
    assert (refused.status_code, "--force" in refused.text) == (400, False)
    site.model.requests.clear()
    run = site.post(f"{path}/run", json={"companies": ["ZPHM", "KSTW"], "set": {"rate": 0}, "wait": True}).json()
    assert (run["status"], site.model.requests) == ("answered", [])
    assert {finding["entity"]["symbol"] for finding in run["result"]["findings"]} == {"ZPHM", "KSTW"}
    assert site.delete(path).status_code == 204
    assert site.get("/api/v1/sheets").json() == []


def test_a_saved_worksheet_keeps_its_file_when_the_conversation_is_deleted(site):
    files = [site.attach("mine.csv", b"Symbol,Shares\nZPHM,17\n").json()["id"]]
    run_id = site.ask('my_shares("ZPHM")', workflow="calc", files=files)["run_id"]
    assert site.put("/api/v1/sheets/mine", json={"run_id": run_id}).json()["data"] == ["mine.csv"]
    site.delete(f"/api/v1/conversations/{run_id}")
    assert site.post("/api/v1/sheets/mine/run", json={"wait": True}).json()["result"]["findings"][0]["value"] == 17


def test_a_watch_fires_once(site):
    assert site.put("/api/v1/watches/dear", json={"condition": 'close("ZPHM")'}).status_code == 400
    assert site.put("/api/v1/watches/dear", json={"condition": 'close("ZPHM") > 1'}).json()["status"] == "new"
    [alert], again = (site.post("/api/v1/watches/check").json()["fired"] for _ in range(2))
    assert (site.get(f"/api/v1/runs/{alert['run_id']}").json()["status"], again) == ("answered", [])
    assert site.delete("/api/v1/watches/dear").status_code == 204
    assert site.get("/api/v1/watches").json() == []
