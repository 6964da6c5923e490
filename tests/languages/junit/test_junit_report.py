"""Reading JUnit XML, and naming its tests."""

import random

import pytest

from failfirst.judge.outcomes import Status, file_of, without_case
from failfirst.languages.junit.ids import FileFinder, outcomes_by_id
from failfirst.languages.junit.report import UnusableReport, read_report
from failfirst.languages.junit.rules import is_named_as_a_test

FILES = {
    "src/main/java/com/acme/Median.java": "class Median {}",
    "src/test/java/com/acme/MedianTest.java": "",
    "src/test/java/com/other/MedianTest.java": "",
    "t/median.t": "",
    "test/median.bats": "",
    "spec/median_spec.rb": "",
    "lib/Stats.js": "function median() {}",
    "Checks.java": "void evenCount() {}",
}
WHOLE = b"""<?xml version="1.0"?>
<testsuites><testsuite name="s" failures="1">
  <testcase name="passes" time="0.5"><system-out>&lt;failure/&gt;</system-out></testcase>
  <testcase name="fails"><failure type="AssertionFailedError" message="1 != 2"/></testcase>
  <testcase name="crashes"><error type="NullPointerException"/></testcase>
  <testcase name="crashes in Gradle"><failure type="java.lang.NullPointerException"/></testcase>
  <testcase name="skipped"><skipped/></testcase>
  <testcase name="disabled" status="notrun" time="nan"/>
  <testcase name="both"><skipped/><failure/></testcase>
</testsuite></testsuites>"""


def ids(*cases):
    xml = "<testsuite>" + "".join(f"<testcase {case}/>" for case in cases) + "</testsuite>"
    finder = FileFinder(FILES, ["."], is_named_as_a_test, FILES.get)
    return list(outcomes_by_id(read_report("report.xml", xml.encode()), finder))


def test_each_way_for_a_test_to_end():
    tests = read_report("report.xml", WHOLE)
    assert [(t.status, t.failure and t.failure.kind) for t in tests] == [
        (Status.PASSED, None),
        (Status.FAILED, "assertion"),
        (Status.FAILED, "error"),
        (Status.FAILED, "error"),
        (Status.SKIPPED, None),
        (Status.SKIPPED, None),
        (Status.FAILED, "assertion"),
    ]
    assert (tests[0].seconds, tests[5].seconds) == (0.5, 0)
    assert tests[1].failure.headline == "AssertionFailedError: 1 != 2"


def test_a_report_that_is_cut_short_anywhere_is_refused():
    for length in range(len(WHOLE)):
        with pytest.raises(UnusableReport, match="cut short"):
            read_report("report.xml", WHOLE[:length])


@pytest.mark.parametrize(
    "xml",
    [
        b'<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><testsuite name="&b;"/>',
        b'<!DOCTYPE a [<!ENTITY a SYSTEM "other.xml">]><testsuite>&a;</testsuite>',
        b'<?xml version="1.0" encoding="no-such"?><testsuite/>',
        b'<testsuite errors="1"><testcase name="a"/></testsuite>',
        b'<testsuite><error/><testcase name="a"/></testsuite>',
        b"<testsuite/><testsuite/>",
    ],
)
def test_entities_and_contradictions_are_refused(xml):
    with pytest.raises(UnusableReport):
        read_report("report.xml", xml)


def test_other_xml_has_no_tests_and_deep_xml_is_read():
    assert read_report("pom.xml", b"<project><testcase/></project>") == []
    deep = b"<testsuite>" * 5000 + b'<testcase name="a"/>' + b"</testsuite>" * 5000
    assert len(read_report("report.xml", deep)) == 1


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ('classname="com.acme.MedianTest" name="a()"', "src/test/java/com/acme/MedianTest.java::a"),
        (
            'classname="com.acme.MedianTest$Even" name="[1] x::y"',
            "src/test/java/com/acme/MedianTest.java::com.acme.MedianTest$Even::(1) x.y",
        ),
        ('classname="MedianTest" name="a"', "MedianTest::a"),
        ('classname="spec" name="a"', "spec::a"),
        ('classname="t_median_t" name="a"', "t/median.t::a"),
        ('classname="median.bats" name="a"', "test/median.bats::a"),
        ('file="./spec/median_spec.rb" name="a"', "spec/median_spec.rb::a"),
        ('classname="Stats" name="finds the median"', "Stats::finds the median"),
        ('classname="Checks" name="evenCount()"', "Checks.java::evenCount"),
        ('classname="." name=""', "unnamed::unnamed"),
    ],
)
def test_a_test_is_named_after_its_file(case, expected):
    assert ids(case) == [expected.replace("unnamed::", "tests::")]


def test_tests_with_one_name_stay_apart_and_none_inherits_an_id():
    twice = ids('name="a"', 'name="a"')
    assert len(set(twice)) == 2
    assert {without_case(test) for test in twice} == set(ids('name="a"'))
    assert set(twice).isdisjoint(ids('name="a"'))


def test_any_names_give_one_well_formed_id_each():
    choose = random.Random(0)

    def name():
        return "".join(choose.choices(["a", "[", "]", ":", ".", "/", " ", "1 of 2"], k=3))

    for _ in range(100):
        found = ids(*(f'classname="{name()}" name="{name()}"' for _ in range(30)))
        assert len(found) == 30
        assert all(file_of(test) not in ("", ".") and "::" in test for test in found)
