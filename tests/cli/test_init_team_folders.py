"""`provision init --from` sets a team folder only if it is everybody's, and nobody could have planted it."""

import os

import pytest

from tests.support.surveyed_site import SurveyedSite

ROOTS = {"team_work": "/mnt/projects/six"}


@pytest.fixture
def site(own_lab, tmp_path):
    site = SurveyedSite(own_lab, tmp_path)
    site.lead, site.teammate = (own_lab.account(name, groups=["six"]) for name in ("ual01", "ual42"))
    site.folder("/mnt/projects/six", "six")
    for path in ("/mnt/scratch", "/mnt/data"):
        site.folder(path, "six", mode=0o1777)
    return site


def written(site):
    """The folders that are set, as the file has them."""
    site.init(site.lead)
    settings = (line.split()[:2] for line in site.inventory.read_text().splitlines())
    areas = {words[0][:-1]: words[1] for words in settings if words and words[0].startswith(("team_", "personal_"))}
    assert areas.pop("team_group") == "six"
    return areas


def test_variables_that_the_leads_profile_changes(site):
    site.folder("/mnt/other/scratch/ual01", owner=site.lead)
    site.login_variables("export WORK=/mnt/work/$USER SCRATCH=/mnt/scratch/$USER")
    site.lead.write(".profile", "export WORK=/mnt/projects/six SCRATCH=/mnt/other/scratch/ual01")
    assert written(site) == {**ROOTS, "personal_scratch": "/mnt/other/scratch/ual01"}


def test_folders_for_each_person_that_the_group_can_write(site):
    site.folder("/mnt/ws/ual01-work", "six", site.lead)
    site.folder("/mnt/ws/ual42-work", "six", site.teammate)
    site.folder(f"/mnt/store/u{site.lead.uid}", "six")
    site.folder("/mnt/scratch/9f86d0", "six", site.lead)
    for path in ("/mnt/flash/six/9f86d0", "/mnt/flash/six-9f86d0", "/mnt/flash/ual42/six"):
        site.folder(path, "six")
    site.folder("/mnt/ssd/9f86d0", owner=site.lead)
    site.folder("/mnt/ssd/9f86d0/six", "six", site.lead)
    site.login_variables(
        "export WORK=/mnt/ws/${USER}-work STORE=/mnt/store/u$(id -u) SCRATCH=/mnt/scratch/9f86d0\n"
        "export six_FLASH=/mnt/flash/six/9f86d0"
    )
    personal = {"personal_work": "$WORK", "personal_scratch": "$SCRATCH", "personal_store": "$STORE"}
    assert written(site) == {**ROOTS, **personal}


def test_folders_that_a_teammate_made(site):
    site.folder("/mnt/scratch/ual42", "six", site.teammate, 0o755)
    for path in ("/mnt/scratch/ual01", "/mnt/scratch/ual42/thesis", "/mnt/data/six", "/mnt/scratch/six"):
        site.folder(path, "six", site.teammate)
    site.login_variables("export SCRATCH=/mnt/scratch/$USER")
    assert written(site) == ROOTS
    text = site.inventory.read_text()
    assert "thesis" not in text and "/mnt/scratch/ual01" not in text and "# team_scratch: /mnt/scratch/six " in text


def test_an_outsiders_links(site):
    outsider, mine = site.lab.account(), site.folder("/mnt/a/b/c/d/ual01", owner=site.lead)
    for name, target in (("six", "/mnt/projects/six"), ("ual01", mine)):
        link = site.lab.outside("/mnt/data") / name
        link.symlink_to(target)
        os.lchown(link, outsider.uid, outsider.gid)
    site.login_variables("export PROJECT=/mnt/data/six WORK=/mnt/data/$USER")
    assert written(site) == ROOTS


def test_what_root_gave_to_a_member_counts_and_comes_after_roots_own(site):
    for path in ("/mnt/six", "/mnt/archive/six"):
        site.folder(path, "six", site.teammate)
    assert written(site) == {**ROOTS, "team_store": "/mnt/archive/six"}


def test_a_folder_that_holds_the_personal_ones(site):
    site.folder("/mnt/store/six", "six")
    site.folder("/mnt/store/six/ual01", owner=site.lead)
    site.login_variables("export STORE=/mnt/store/six/$USER")
    assert written(site) == {**ROOTS, "personal_store": "$STORE"}


def test_a_members_folder_under_a_name_that_sounds_shared(site):
    site.folder("/mnt/flash/six/9f86d0", "six")
    site.folder("/mnt/archive/jsmith/shared", "six", site.teammate)
    site.login_variables("export PROJ_FLASH=/mnt/flash/six/9f86d0")
    assert written(site) == ROOTS


def test_a_group_with_its_leaders_name_is_offered_with_a_note(site):
    site.folder("/mnt/projects/pi7", "pi7", site.lab.account("pi7"))
    site.login_variables("export PROJECT=/mnt/projects/pi7")
    shown = site.init(site.lab.account(groups=["pi7"]))
    assert "team_work is not set. It may be /mnt/projects/pi7, but it belongs to pi7" in shown.err
    assert "# team_work: /mnt/projects/pi7 " in site.inventory.read_text()
