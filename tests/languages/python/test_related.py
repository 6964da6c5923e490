from projects import STATS, make_repo, opened

from failfirst.languages.python.related import RelatedTests


def test_a_test_named_after_the_reports_file_comes_before_one_that_shares_its_words(tmp_path):
    files = {**STATS, "tests/test_a.py": "def test_it():\n    assert median\n"}
    with opened(make_repo(tmp_path / "repo", files)) as project:
        related = RelatedTests(project)
        assert related.to_report("`median` is wrong")[0] == "tests/test_a.py"
        named = related.to_report("`median` in stats/averages.py is wrong")
        assert named[0] == "tests/test_averages.py"
