import pytest
from projects import STATS, make_repo, opened

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.reading import ReadTools
from failfirst.agents.tools.search import SearchTools
from failfirst.agents.tools.shell import ShellTool

SHAPES = """
    # area is mentioned here
    class Square:
        @property
        def area(self):
            return 4

    class Circle:
        def area(self):
            return "area"

    def report(shape):
        return shape.area
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = STATS | {"stats/shapes.py": SHAPES, "tests/test_dos.py": b"a = 1\r\nb = 2\r\n"}
    with opened(make_repo(tmp_path_factory.mktemp("stats"), files)) as opened_project:
        yield opened_project


@pytest.fixture
def workspace(project):
    with project.workspaces.open() as fresh:
        yield fresh


@pytest.fixture
def editing(workspace):
    return EditTools(workspace, lambda path, file: None, lambda: None)


def test_a_definition_is_found_by_its_class(project, workspace):
    found = SearchTools(workspace, project).find_definition("stats.Square.area")
    assert found.splitlines()[:2] == ["stats/shapes.py:3-5 Square.area", "3\t    @property"]
    assert "Circle" not in found


def test_references_leave_out_comments_strings_and_definitions(project, workspace):
    found = SearchTools(workspace, project).find_references("area")
    assert found == "stats/shapes.py:12: [report] return shape.area"


def test_search_sees_the_workspaces_changes_and_explains_a_bad_pattern(project, workspace, editing):
    search = SearchTools(workspace, project)
    editing.create_file("stats/new.py", "answer = 42\n")
    assert search.search_text(r"answer = \d+", "stats") == "stats/new.py:1: answer = 42"
    with pytest.raises(Refusal, match="search failed"):
        search.search_text("(")


def test_edits_keep_a_files_line_endings_and_can_be_undone(workspace, editing):
    editing.edit_file("tests/test_dos.py", "a = 1\nb", "a = 5\nb")
    editing.append_to_file("tests/test_dos.py", "c = 3")
    assert workspace.read("tests/test_dos.py").data == b"a = 5\r\nb = 2\r\nc = 3\r\n"
    editing.create_file("tests/deep/test_new.py", "")
    editing.revert_file("tests/test_dos.py")
    editing.revert_file("tests/deep/test_new.py")
    assert workspace.changes() == {}


def test_an_ambiguous_edit_is_refused(editing):
    with pytest.raises(Refusal, match="occurs 2 times"):
        editing.edit_file("tests/test_dos.py", " = ", "=")


@pytest.mark.parametrize(
    "path", ["../x.py", "/x.py", ".git/config", "tests", "pyproject.toml/x", ""]
)
def test_no_file_is_made_outside_the_view_or_over_a_folder(editing, path):
    with pytest.raises(Refusal):
        editing.create_file(path, "")


def test_a_link_made_in_the_shell_does_not_let_a_read_out(workspace, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    ShellTool(workspace, lambda: 60).shell(
        f"ln -s '{tmp_path}' out; ln -s '{tmp_path}/private.txt' file"
    )
    with pytest.raises(Refusal, match="no file"):
        ReadTools(workspace).read_file("out/private.txt")
    with pytest.raises(Refusal, match="is a link"):
        ReadTools(workspace).read_file("file")


def test_a_command_that_is_stopped_names_the_limit(workspace):
    assert "0.2 s, which was all the time" in ShellTool(workspace, lambda: 0.2).shell("sleep 60")
    assert "its `timeout` of 0.2 s" in ShellTool(workspace, lambda: 60).shell(
        "sleep 60", timeout=0.2
    )
