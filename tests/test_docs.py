import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == made


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [
        *DOCS.glob("*.md"),
        *DOCS.parent.glob("*.md"),
        *DOCS.parent.glob("saved_*/*/*.md"),
    ]:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
            assert (target := page.parent / (file or page.name)).exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                anchors = [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
                assert anchor in anchors, (page, file, anchor)
