"""Personal notes follow a moved project, and are backed up."""

import shutil
import zipfile

import pytest

from tests.projects import Project, git
from tests.world import eventually


@pytest.fixture
def project(project):
    project.save("Short answers", "preference")
    project.save("Quote variables", "lesson", book="global")
    project.save("Ids are UUIDs", "decision")
    return project


def at(project, root):
    return Project(project.world, root)


def test_they_follow_a_project_that_is_moved_and_moved_back(project, tmp_path):
    first = project.root
    moved = at(project, first.rename(tmp_path / "renamed"))
    assert moved.titles("preference") == ["Short answers"]
    moved.save("No emoji", "preference")
    assert ".local" not in git(moved.root, "status", "--porcelain", "--untracked-files=all")
    assert at(project, moved.root.rename(first)).titles("preference") == ["No emoji", "Short answers"]


def test_a_copy_shares_them_and_a_clone_has_none(project, tmp_path):
    copy = at(project, shutil.copytree(project.root, tmp_path / "copy"))
    git(project.root, "add", "--all")
    git(project.root, "commit", "-m", "Notes")
    git(tmp_path, "clone", project.root, "clone")
    moved = at(project, project.root.rename(tmp_path / "moved"))
    assert at(project, tmp_path / "clone").titles() == ["Ids are UUIDs", "Quote variables"]
    assert copy.titles("preference") == moved.titles("preference") == ["Short answers"]


def test_two_projects_that_swap_names_keep_their_own(project, tmp_path):
    other = at(project, tmp_path / "other")
    other.save("Tabs", "decision")
    other.save("Long answers", "preference")
    project.root.rename(tmp_path / "spare")
    other.root.rename(project.root)
    (tmp_path / "spare").rename(other.root)
    assert (project.titles("preference"), other.titles("preference")) == (["Long answers"], ["Short answers"])


def test_a_link_in_a_cloned_notebook_is_not_written_through(project, tmp_path):
    shutil.rmtree(local := project.root / ".clanka/.local")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    local.symlink_to(elsewhere)
    assert project.titles("preference") == ["Short answers"]
    assert list(elsewhere.iterdir()) == []


def test_a_backup_brings_them_back_to_a_project_at_another_path_and_replaces_nothing(project, tmp_path):
    world = project.world
    assert world.data("notes", "backup", "-o", tmp_path / "notes.zip")["notes"] == 2
    shutil.rmtree(world.home.notebooks / "personal")
    project.root.rename(tmp_path / "new-machine")
    moved = at(project, tmp_path / "new-machine")
    moved.save("Written before the restore", "status")
    (edited := world.home.notebooks / "global/anchors/quote-variables.md").write_text(
        edited.read_text() + "Always."
    )
    done = world.cli("notes", "restore", tmp_path / "notes.zip")
    assert (done.stdout, "quote-variables.md differs" in done.stderr) == ("Restored 1 note.\n", True)
    assert moved.titles("preference") == ["Short answers"]
    assert moved.book.note("Quote variables")["text"] == "Always."


@pytest.mark.parametrize("name", ["../config.toml", "personal/../anchors/a.md", "a/global/anchors/a.md"])
def test_a_zip_with_other_files_is_refused_whole(project, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("global/anchors/first.md", "A note")
        archive.writestr(name, "Something else")
    assert "not a backup" in project.world.cli("notes", "restore", tmp_path / "other.zip", status=1).stderr
    assert not (project.world.home.notebooks / "global/anchors/first.md").exists()


def test_the_daemon_backs_them_up_on_schedule_and_says_when_it_cannot(project):
    world, folder = project.world, project.world.home.backups / "_notes"
    folder.touch()
    world.configure(backup={"every_hours": 24, "keep": 2})
    world.clock.advance(minutes=11)
    eventually(lambda: "personal notes failed" in str(world.client.status()))
    folder.unlink()
    for day in ("05", "06", "07"):
        world.clock.advance(hours=24.1)
        eventually(lambda day=day: list(folder.glob(f"202603{day}*.zip")))
    eventually(lambda: sorted(each.name[:8] for each in folder.iterdir()) == ["20260306", "20260307"])
    assert "personal notes failed" not in str(world.client.status())
    shutil.rmtree(world.home.notebooks)
    assert len(world.data("notes", "restore", max(folder.iterdir()))["added"]) == 2


def test_restoring_a_companion_tells_a_backup_of_notes_from_its_own_under_any_name(project, tmp_path):
    world, notes, companion = project.world, tmp_path / "notes.zip", tmp_path / "nova.zip"
    world.cli("notes", "backup", "-o", notes)
    assert "clanka notes restore" in world.cli("restore", notes, status=1).stderr
    world.client.create("Nova")
    companion.write_bytes(b"".join(world.nova.portable_backup("seven slow herons")))
    assert "Restored Nova" in world.cli("restore", companion, "--yes", stdin="seven slow herons\n").stdout
