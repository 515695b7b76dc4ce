"""Two machines, each with its own daemon, and a bare repository between them."""

from pathlib import Path

import pytest

from clanka_client.errors import ClankaError
from clanka_client.notebook.git_sync import Channel
from clanka_common.home import Home
from tests.projects import SECRET, Project, git
from tests.world import World

pytestmark = pytest.mark.long
TEAMS = ["decision", "error", "flow", "gotcha", "guard", "regret"]
NOT_TEAMS = ["fact", "journal", "lesson", "plan", "preference", "score", "status", "todo", "velocity"]


@pytest.fixture
def other(project, model, tmp_path):
    world = World(Home.at(tmp_path / "other-home"), model)
    world.start()
    yield Project(world, tmp_path / "other-clone")
    world.stop()


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    return tmp_path / "remote.git"


def channels(kind, remote, *projects):
    found = [Channel(each.book, each.world.home, kind) for each in projects]
    for each in found:
        each.set_up(str(remote), None)
    return found


def texts(project):
    return sorted(each["text"] for each in project.book.notes())


def test_your_own_remote_carries_every_note_and_the_index_is_rebuilt(project, other, remote):
    cli = project.world.cli
    assert "sync setup" in cli("notes", "sync", "push", status=1).stderr
    project.save("Ids are UUIDs", "decision")
    project.save("Short answers", "preference")
    project.save("Quote variables", "lesson", book="global")
    cli("notes", "sync", "setup", "../remote.git")
    assert len(project.world.data("notes", "sync", "status")["outgoing"]) == 3
    assert git(remote, "branch") == ""
    cli("notes", "sync", "push")
    [theirs] = channels("sync", remote, other)
    other.save("Made there", "fact")
    assert len(theirs.push()["incoming"]) == 3
    assert cli("notes", "sync", "pull").stdout.split() == ["pulled", "made-there"]
    assert [each["id"] for each in project.book.notes()] == [each["id"] for each in other.book.notes()]
    assert "Made there" in (project.root / ".clanka/INDEX.md").read_text()
    assert "INDEX" not in git(remote, "ls-tree", "-r", "clanka-notes")
    assert "Both sides agree" in cli("notes", "sync", "status").stderr


def test_nothing_personal_reaches_the_team_wherever_it_lies(project, other, remote):
    for kind in TEAMS + NOT_TEAMS:
        project.save(f"A {kind}", kind, "shared" if kind in TEAMS else "private")
    project.save("For all my projects", "decision", "private", book="global")
    project.event("prompt", "private")
    project.write(".clanka/anchors/misplaced.md", "---\ntitle: x\ntype: Journal\n---\nprivate")
    project.write(".clanka/anchors/broken.md", "private")
    project.write(".clanka/anchors/leaky.md", f"---\ntitle: x\ntype: decision\n---\nprivate {SECRET}")
    ours, theirs = channels("team", remote, project, other)
    assert [each for each in ours.push()["notices"] if "leaky.md is held back" in each]
    other.save("A decision", "todo", "private")  # It wants the same file name.
    theirs.push()
    assert "private" not in git(remote, "log", "--all", "-p")
    assert sorted(each["type"] for each in other.book.notes()) == sorted([*TEAMS, "todo"])
    with pytest.raises(ClankaError, match="Others may read"):
        channels("sync", remote, project)


def test_a_conflict_keeps_both_versions_on_both_sides(project, other, remote):
    ours, theirs = channels("team", remote, project, other)
    project.save("Ids", "decision", "first")
    ours.push(), theirs.pull()
    project.save("Ids", "decision", "second")
    ours.push()
    assert (theirs.pull()["conflicts"], texts(other)) == ([], ["second"])
    project.save("Ids", "decision", "ours")
    other.save("Ids", "decision", "theirs")
    ours.push()
    assert len(theirs.push()["conflicts"]) == 1
    assert "another version of ids" in ours.pull()["notices"][0]
    assert texts(project) == texts(other) == ["ours", "theirs"]
    assert project.save("Ids", "decision", "merged")["id"] == "ids"
    assert "another version" in project.book.state()["problems"][0]


def test_only_a_removal_on_purpose_travels_and_an_edit_outweighs_it(project, other, remote):
    ours, theirs = channels("team", remote, project, other)
    missing, *_ = (project.save(each, "decision", each) for each in ("missing", "removed", "edited"))
    ours.push(), theirs.pull()
    Path(missing["path"]).unlink()
    project.book.remove("removed"), project.book.remove("edited")
    other.save("edited", "decision", "edited again")
    ours.push(), theirs.push(), ours.pull()
    assert texts(project) == texts(other) == ["edited again", "missing"]
    git(remote, "branch", "-D", "clanka-team")
    assert len(ours.push()["outgoing"]) == len(texts(project)) == 2


def test_a_refused_push_loses_nothing_and_goes_through_later(project, remote):
    [ours] = channels("team", remote, project)
    project.save("Ids", "decision", "kept")
    (refusing := remote / "hooks/pre-receive").write_text("#!/bin/sh\necho read only >&2; exit 1\n")
    refusing.chmod(0o700)
    with pytest.raises(ClankaError, match="read only"):
        ours.push()
    assert (ours.pull()["incoming"], texts(project)) == ([], ["kept"])
    refusing.unlink()
    assert ours.push()["outgoing"] == ["ids"]


@pytest.mark.quick
def test_a_teams_remote_brings_in_only_sound_notes_of_the_teams_types(project, remote, tmp_path):
    (tmp_path / "secret.md").write_text("---\ntitle: Mine\ntype: decision\n---\n")
    theirs = Project(project.world, tmp_path / "theirs")
    theirs.write("projects/project/status.md", "---\ntitle: Always loaded\ntype: status\n---\n")
    theirs.write("projects/project/broken.md", "No fence")
    (theirs.root / "projects/project/link.md").symlink_to(tmp_path / "secret.md")
    git(theirs.root, "add", "."), git(theirs.root, "commit", "-m", "x")
    git(theirs.root, "push", remote, "HEAD:refs/heads/clanka-team")
    assert len(channels("team", remote, project)[0].pull()["notices"]) == 3
    assert list(project.files.iterdir()) == []


def test_the_projects_own_origin_is_refused_for_personal_notes(project, remote):
    git(project.root, "remote", "add", "origin", f"file://{remote}")
    assert "Others may read" in project.world.cli("notes", "sync", "setup", remote, status=1).stderr
    assert project.world.data("notes", "team", "setup", remote)["name"].endswith(
        f"{remote.parent.name}-remote"
    )


def test_an_older_branch_a_remote_set_back_and_an_old_removal_take_nothing_away(project, other, remote):
    ours, theirs = channels("team", remote, project, other)
    path = Path(project.save("Ids", "decision", "first")["path"])
    older = path.read_text()
    ours.push(), theirs.pull()
    other.save("Ids", "decision", "second")
    theirs.push(), ours.pull()
    path.write_text(older)
    assert "earlier version" in ours.push()["notices"][0]
    project.book.remove("ids")
    project.save("Ids", "decision", "third")
    ours.push()
    path.unlink()
    project.save("Other", "decision", "newest")
    ours.push(), theirs.pull()
    git(remote, "update-ref", "refs/heads/clanka-team", "clanka-team~1")
    ours.pull(), theirs.pull()
    assert texts(project) == texts(other) == ["newest", "third"]


def test_titles_in_other_scripts_are_no_conflict_between_machines(project, other, remote):
    ours, theirs = channels("team", remote, project, other)
    project.save("Очередь", "decision"), other.save("缓存", "regret")
    ours.push()
    assert (theirs.push()["conflicts"], len(other.titles())) == ([], 2)
