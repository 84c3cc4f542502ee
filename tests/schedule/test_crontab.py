"""zkr cron --check: reading crontabs as people write them."""
import re

import pytest

from support import build

CLEAN = """# Billing
PATH=/usr/bin:/bin
CRON_TZ=Asia/Tokyo
30 2 1 jan * /opt/bill --all
@yearly report
"""


@pytest.fixture
def check(procs):
    def run(content, **options):
        content = content.encode() if isinstance(content, str) else content
        (procs.folder / "tab").write_bytes(content)
        return procs.run("zkr", "cron", "--check", "tab", **options)
    return run


def names(result):
    assert result.returncode == 0, result
    return re.findall(r"^(\S+)  \(line", result.stdout, re.M)


def test_it_prints_next_times_in_each_entrys_zone(check):
    result = check("0 9 * * mon first\n" + CLEAN, env={"TZ": "Asia/Kolkata"})
    times = re.findall(r"next +(\w+) \d+-(\S+)", result.stdout)
    assert [(day, time[5:]) for day, time in times[:3]] == [("Mon", "T09:00:00+05:30")] * 3
    assert [time for _, time in times[3:]] == (
        ["01-01T02:30:00+09:00"] * 3 + ["01-01T00:00:00+09:00"] * 3)


@pytest.mark.parametrize("saved", [
    CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\ufeff" + CLEAN, CLEAN.rstrip(),
    CLEAN.replace("30 2 1 jan * ", "\t30\t2  1\tJAN *\t"), CLEAN.replace("\n", " \t\n") + "\n\n",
    CLEAN.replace("=Asia/Tokyo", ' = "asia/tokyo"'), CLEAN.encode().replace(b"Bi", b"\xe9")],
    ids="crlf cr bom unended tabs blanks quotes latin1".split())
def test_the_way_it_was_saved_makes_no_difference(check, saved):
    assert check(saved).stdout == check(CLEAN).stdout != ""


@pytest.mark.parametrize("line,cause", [
    ("61 * * * * x", "minute '61'"), ("* * * * *", "no command"), ("* * * * backup.sh", "week"),
    ("@reboot x", "one host"), ("CRON_TZ=Nowhere", "no time zone"), ("ZKR_OVERLAP=yes", "queue"),
    ("ZKR_RETRIES=-1", "0 to 100"), ("ZKR_DEADLINE=soon", "duration"), ("export A=b", "fields"),
    ("# zkr-name: a b", "cannot name"), pytest.param("#" * 70000, "longer than", id="long")])
def test_a_bad_line_is_named(check, line, cause):
    result = check(CLEAN + line + "\n@daily fine\n")
    assert (result.returncode, result.stdout) == (78, "")
    assert "tab:6: " in result.stderr and cause in result.stderr


@pytest.mark.parametrize("content,cause", [
    (CLEAN.encode("utf-16"), "UTF-8"), ("@daily x\n" * 1001, "1000 entries"),
    ("A=b\n" * 1001, "1000 variables"), ("#\n" * 600000, "larger than"),
    ("# zkr-name: a\n@daily x\n" * 2, "line 2 is named a too")], ids=range(5))
def test_a_bad_file_is_refused(check, content, cause):
    result = check(content)
    assert result.returncode == 78 and cause in result.stderr


def test_names_follow_the_entry_and_not_its_place(check):
    lines = ["@daily /opt/bill --key=secret", "@daily sync", "@hourly sync",
             "# zkr-name: mine\n@daily x"]
    first = names(check("\n".join(lines)))
    assert len(set(first)) == 4 and re.fullmatch(r"bill-[0-9a-f]{8}", first[0])
    assert first[3] == "mine"
    assert names(check("A=b\n\n" + "\n".join(reversed(lines)))) == first[::-1]
    assert names(check(lines[0].replace("@daily", "5 4 * * *"))) == first[:1]
    assert len(set(names(check("@daily x\n" * 1000)))) == 1000
    assert "mine" not in names(check("# zkr-name: mine\n#@daily x\n@daily y"))


def test_mail_is_not_silently_dropped(check):
    assert "sends no mail" in check("MAILTO=ops\n").stderr
    assert check('MAILTO=""\n').stderr == ""


def test_the_manuals_crontab(check):
    page = (build.SOURCE / "docs/cron.md").read_text()
    assert "invoices" in names(check(re.search(r"```crontab\n(.*?)```", page, re.S)[1]))
