import json
import re
from dataclasses import replace
from html import unescape

import pytest

from provision.agent.shared_walk.area_report import DayUsage, Forecast
from provision.agent.upkeep.usage_records import FolderUsage
from provision.cli.status_page.growth_chart import chart
from provision.cli.status_page.page import MAX_BYTES, render_page
from provision.cli.terminal import escape_controls
from provision.cli.usage_text import forecast_text
from provision.schedules.status import Finding, MemberStatus, TeamStatus
from tests.support import team_statuses as samples
from tests.support.browser import chromium
from tests.support.needs import need_program
from tests.support.team_statuses import DAY, GIB, HOSTILE_NAMES, JOIN, NIGHT, NOW, RUN, UPDATE

REST = "Files and smaller folders"
CELLS = "[...e.cells].map(cell => cell.textContent.trim())"


@pytest.fixture(scope="module")
def browser():
    with chromium(need_program("chromium")) as running:
        yield running


@pytest.fixture(scope="module")
def team():
    team = samples.sample_team()
    return replace(team, usage=team.usage[:2])


@pytest.fixture(scope="module")
def sample(team):
    return render_page([team])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which by the end of the test must have had no error and asked for nothing."""

    def show(page, **options):
        (tmp_path / "status.html").write_text(page, encoding="utf-8")
        browser.open(tmp_path / "status.html", **options)

    yield show
    assert browser.errors == []
    assert browser.requests == [browser.url]


def with_folders(team, size, folders):
    usage = [FolderUsage(path, "ual01", used, 1, NIGHT, NIGHT) for path, used in folders]
    return replace(team, usage=[team.usage[0]._replace(bytes=size, folders=usage)])


def text_of(page):
    return " ".join(unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page)).split())


def crumbs(browser, area=1):
    return browser.texts(f"#area-{area} .crumbs bdi")


def scrolls_sideways(browser, width):
    return browser.value("document.documentElement.scrollWidth") > width


def test_a_member_copies_their_command_and_explores_the_map(browser, show, sample):
    show(sample)
    assert browser.texts(".who") == ["intern (ual07)", "new_user (ual42)"]
    assert browser.texts(".command code") == [UPDATE, RUN, JOIN]
    browser.click(".command + .command button")
    assert browser.value("navigator.clipboard.readText()") == RUN

    def shares():
        size = "[e.title.split('\\n')[0], e.offsetWidth * e.offsetHeight / e.parentNode.offsetWidth / 420]"
        return dict(browser.each("#area-1 .tile", size))

    assert (shares()["datasets"], shares()[REST]) == pytest.approx((0.38, 0.025), abs=0.004)
    browser.click("#area-1 .tile", "datasets")
    browser.click("#area-1 .key", "speech")
    assert crumbs(browser) == ["/work/team", "datasets", "speech"]
    browser.click("#area-2 .tile", "users")
    browser.click(".top a", "Storage")
    browser.back()
    assert crumbs(browser, 2) == ["/scratch/team", "users"]
    browser.back()
    browser.back()
    assert (crumbs(browser), crumbs(browser, 2)) == (["/work/team", "datasets"], ["/scratch/team"])
    browser.click("#area-1 .crumbs button")
    browser.click("#area-1 .units button", "Inodes")
    assert shares()["envs"] == pytest.approx(0.42, abs=0.004)

    browser.press("Tab")
    browser.press("Enter")
    assert crumbs(browser) == ["/work/team", "envs"]
    browser.press("Escape")
    assert crumbs(browser) == ["/work/team"]


def test_it_reads_well_in_light_and_dark_and_on_a_phone(browser, show, sample):
    def luminance(colour):
        red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    show(sample, width=360)
    for is_dark in (False, True):
        browser.set_dark(is_dark)
        card = luminance(browser.each(".area", "getComputedStyle(e).backgroundColor")[0])
        assert (card < 0.1) == is_dark
        for colour in set(browser.each("td, .quiet, .pill, .up, .down, .forecast", "getComputedStyle(e).color")):
            assert max(card / luminance(colour), luminance(colour) / card) > 4.5, colour
    browser.value("document.querySelectorAll('details').forEach(e => e.open = true)")
    assert not scrolls_sideways(browser, 360)
    browser.click("#area-1 .tile", "datasets")
    assert crumbs(browser) == ["/work/team", "datasets"]


def test_tables_and_charts_work_without_scripts(browser, show, sample):
    show(sample)
    scripted = browser.each("#area-1 .listing tr", CELLS)
    show(sample, has_scripts=False)
    assert browser.texts("button, .tile") == []
    assert browser.each("#area-1 .listing tr", CELLS) == scripted[:-1]
    assert scripted[1][:2] == ["datasets", "1.7 TiB"]
    assert browser.each(".members tr", CELLS)[2][:3] == ["intern (ual07)", "behind", "12"]
    assert browser.each("#area-1 .owners tr", CELLS)[1][:3] == ["lead (ual01)", "", "1.7 TiB"]
    assert min(browser.each(".chart .line", "e.getBoundingClientRect().width")) > 400
    assert browser.texts("#area-2 .forecast")[0] == "Over the limit by 402,118 inodes"
    assert not any("part-0.tar" in text for text in browser.texts("#area-1 td"))
    browser.click("#area-1 summary", "Largest files")
    assert any("part-0.tar" in text for text in browser.texts("#area-1 td"))


def test_names_stay_text(browser, show, team):
    names = HOSTILE_NAMES
    paths = [(name, GIB) for name in names] + [("__proto__/__proto__", GIB)]
    members = [MemberStatus(name, None, findings=[Finding(name, [name])], commands=[name]) for name in names]
    show(render_page([replace(with_folders(team, len(names) * GIB, paths), members=members)], names), width=360)
    expected = [escape_controls(name) for name in names]
    for selector in (".who bdi", ".why bdi", ".command code", "#unreachable bdi"):
        assert browser.each(selector, "e.textContent") == expected
    assert sorted(browser.each(".key bdi", "e.textContent")) == sorted(expected)
    browser.click(".tile", "__proto__")
    browser.click(".tile", "__proto__")
    assert crumbs(browser) == ["/work/team", "__proto__", "__proto__"]
    assert browser.value("[window.broken, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert not scrolls_sideways(browser, 360)


def test_the_policy_refuses_any_other_script(browser, tmp_path, team):
    page = render_page([replace(team, usage=[])]).replace("<main>", "<main><script>window.broken = 1</script>")
    (tmp_path / "status.html").write_text(page, encoding="utf-8")
    browser.open(tmp_path / "status.html")
    assert browser.value("window.broken") is None
    assert ["Content Security Policy" in error["text"] for error in browser.errors] == [True]


def test_made_up_numbers_keep_the_map_in_its_frame(browser, show):
    show(render_page([samples.worst_team(areas=1, people=10, folders=60)]), width=360)
    assert "add up to more than its own total" in browser.texts(".about")[0]
    assert max(browser.each(".tile", "e.offsetLeft + e.offsetWidth - e.parentNode.offsetWidth")) <= 1
    assert not re.search(r"\b(NaN|nan|undefined|Infinity)\b", browser.value("document.body.innerText"))
    browser.value("document.querySelectorAll('details').forEach(e => e.open = true)")
    assert not scrolls_sideways(browser, 360)


def folder_rows(page):
    return [json.loads(rows) for rows in re.findall(r'data-left-out="\d+">(.*?)</script>', page)]


def test_a_folder_hangs_below_its_nearest_listed_ancestor(team):
    folders = [("a/b/c", 3), ("a", 9), ("a b", 5), ("a", 1), ("/a//d/", 2), ("x/y", 4)]
    [rows] = folder_rows(render_page([with_folders(team, 20, folders)]))
    expected = [[-1, "/work/team", 20], [0, "a", 9], [0, "a b", 5], [0, "x/y", 4], [1, "b/c", 3], [1, "d", 2]]
    assert [row[:3] for row in rows] == expected


def test_the_smallest_folders_are_left_out_first_and_counted(team):
    folders = [(f"{size}".ljust(60, "<"), size) for size in range(10_000, 16_000)]
    crowded = with_folders(team, 10**5, folders)
    crowded.usage[0].folders.append(FolderUsage("many small files", "ual01", 1, 10**6, NIGHT, NIGHT))
    page = render_page([crowded])
    [(_, many, *rows)] = folder_rows(page)
    assert 0.9 * MAX_BYTES < len(page.encode()) < MAX_BYTES
    assert many[1] == "many small files"
    assert [row[2] for row in rows] == list(range(15_999, 15_999 - len(rows), -1))
    assert f'data-left-out="{6000 - len(rows)}"' in page


@pytest.mark.parametrize(("areas", "folders"), [(4, 600), pytest.param(30, 2500, marks=pytest.mark.thorough)])
def test_the_worst_case_fits_with_everybody_who_must_act(areas, folders):
    page = render_page([samples.worst_team(areas, 500, folders)])
    assert len(page.encode()) < MAX_BYTES == 2_000_000
    assert re.findall(r'class="who"><bdi>(\d+) ', page) == [str(number) for number in range(500)]
    assert re.findall(r"<code>provision schedule run job-(\d+) --me</code>", page) == [str(n) for n in range(500)]
    assert len(folder_rows(page)) == areas


@pytest.mark.thorough
@pytest.mark.parametrize(("teams", "areas", "people"), [(1, 300, 10), (1, 1, 12_000), (400, 1, 12)])
def test_far_too_much_still_fits_and_says_so(teams, areas, people):
    page = render_page([samples.worst_team(areas, people, 60)] * teams, [samples.hostile_name(1)] * 5000)
    assert len(page.encode()) < MAX_BYTES
    assert re.search("This page leaves out|do not fit on this page", page)
    assert 'class="who"' in page


def test_a_command_is_shown_whole_or_not_at_all(team):
    member = MemberStatus("ual07", "intern", commands=[UPDATE, "provision " + "x" * 5000, RUN])
    text = text_of(render_page([replace(team, members=[member], usage=[])]))
    assert f"{UPDATE} For 2 more commands, run provision status" in text
    assert "xxx" not in text


def test_people_with_the_same_task_share_a_row(team):
    members = [MemberStatus(f"ual{number}", None, update_with=JOIN, commands=[JOIN]) for number in range(3)]
    page = render_page([replace(team, members=members, usage=[], for_maintainers=["the release is not signed"])])
    assert f"ual0 ual1 ual2 never applied has no release yet {JOIN} The maintainers the release is not" in text_of(page)


def test_without_releases_nobody_is_behind():
    team = TeamStatus("/status", ["lead@alpha"], NOW, None, members=[MemberStatus("ual01", "lead")])
    text = text_of(render_page([team]))
    assert "No member has to act" in text
    assert "lead (ual01) no job has reported" in text
    assert not re.search("never|current|[Rr]elease", text)


def test_it_admits_what_could_not_be_read():
    text = text_of(render_page([], ["lead@alpha"]))
    assert "This page is not complete. 1 target could not be read: lead@alpha" in text
    assert "No member has to act" not in text


def test_storage_that_two_clusters_share_is_shown_once(team):
    one = with_folders(team, GIB, [])
    page = render_page([one, replace(one, readers=["lead@beta"])])
    assert len(folder_rows(page)) == 1
    assert "lead@beta" in text_of(page)


@pytest.mark.parametrize(("days", "words"), [(0, "no history yet"), (1, "Only one day"), (365, "dotted where")])
def test_any_length_of_history(team, days, words):
    area = team.usage[0]._replace(folders=[], history=team.usage[0].history[:days])
    assert words in render_page([replace(team, usage=[area])])


def test_the_line_breaks_where_nothing_was_measured(team):
    days = [DayUsage(NIGHT + day * DAY, size * GIB, 0, {}) for day, size in [(0, 0), (1, 1), (9, 2), (10, 3)]]
    drawn = chart(team.usage[0], days, "bytes", 100)
    assert (drawn.line, drawn.gaps) == ("M0 100 10 75h0M90 50 100 25h0", "M10 75 90 50")
    assert drawn.levels[-1] == (0, "4 GiB")


@pytest.mark.parametrize(
    ("used", "per_day", "reached", "words"),
    [
        (101, 1, None, "over the limit by 1 inode"),
        (100, 0, None, "not growing"),
        (50, None, None, "no forecast yet"),
        (50, 0.01, None, "would not reach the limit within a year"),
        (50, 5, NOW, "grows by 5 inodes a day, and would reach the limit on 2026-09-2"),
        (50, float("inf"), 1e300, "on an unknown day"),
    ],
)
def test_forecasts_in_words(used, per_day, reached, words):
    assert words in forecast_text(Forecast("", "inodes", 100, used, per_day, reached, False))
