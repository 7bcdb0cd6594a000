import pytest

NOTES = {
    "procurement.md": "# Brightwater Ferries\n## Batteries\nBrightwater Ferries buys the batteries for its boats from "
    "Kelmar Cells. The contract is worth $14.2 million a year.\n## Hulls\nHulls are welded at the Osk Yard.",
    "governance.md": "# Brightwater Ferries\n## Audit\nBrightwater Ferries is audited by Lorne Partners.",
    "visit.md": "# Site visit\n## People\nKelmar Cells employs 640 people.\n## Books\n"
    "Kelmar's financial statements are examined each spring by Hartwick & Vane.",
    "yard.md": "# Osk Yard\n## Audit\nOsk Yard is audited by Dremmel Associates.",
}


@pytest.fixture
def docs(tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    for name, text in NOTES.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder
