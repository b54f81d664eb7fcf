import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/reference/inventory.md").read_text("utf-8")
SITE, ROSTER = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("yaml", "csv"))


def test_the_roster_example_gives_the_same_targets_as_the_users_example(load):
    from_roster = load({"a.yml": SITE.partition("users:")[0] + "users: roster.csv", "roster.csv": ROSTER})
    assert list(from_roster.targets) == list(load({"b.yml": SITE}).targets)


def test_every_pattern_in_the_table_selects_something(load):
    inventory = load({"site.yml": SITE, "FILE": "lead"})
    cells = re.findall(r"^\| (`.*?`) \|", PAGE.partition("| Pattern |")[2].partition("\n\n")[0], re.MULTILINE)
    patterns = re.findall("`(.*?)`", " ".join(cells))
    assert len(patterns) > 10
    assert [pattern for pattern in patterns if not inventory.select(pattern)] == []
