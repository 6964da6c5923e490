"""Reading YAML files: encodings, anchors, limits, and errors with line numbers."""

import pytest
from pydantic import BaseModel

from failfirst.errors import InputError
from failfirst.prompt.document import MAX_BYTES, load_document, parse_document
from failfirst.prompt.yaml_values import DocumentError

CLEAN = "name: Zoë\nnote: |\n  one\n  two\nsteps:\n  - {to: b}\n  - to: c\n"
DATA = {"name": "Zoë", "note": "one\ntwo\n", "steps": [{"to": "b"}, {"to": "c"}]}


def loaded(tmp_path, content):
    path = tmp_path / "spec.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_document(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + "---\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    document = loaded(tmp_path, content)
    assert (document.data, document.line("steps", 1, "to")) == (DATA, 7)


def test_words_that_old_yaml_converts_stay_text():
    text = "on: [no, off, 2026-01-02, 007, 1:30, .nan]\nno: yes\n1: true\ntrue: 1.5\nnull: ~"
    assert parse_document(text).data == {
        "on": ["no", "off", "2026-01-02", "007", "1:30", ".nan"],
        "no": "yes",
        "1": True,
        "true": 1.5,
        "null": None,
    }


def test_a_tab_inside_text_is_kept():
    assert parse_document('a: "x\ty"\nb: |\n  x\ty\n').data == {"a": "x\ty", "b": "x\ty\n"}


def test_anchors_and_merges_work():
    document = parse_document("a: &base {x: 1, y: 2}\nb:\n  <<: *base\n  y: 3\n")
    assert document.data["b"] == {"x": 1, "y": 3}
    assert (document.line("b", "x"), document.line("b", "y"), document.line("b", "z")) == (1, 4, 2)


def bomb(item):
    """Return a few lines of YAML whose nested aliases would expand to billions of values."""
    levels = (f"a{n}: &a{n} {item.format(', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 40))
    return "\n".join(["a0: &a0 {x: y}", *levels])


@pytest.mark.parametrize(
    ("content", "line", "problem"),
    [
        ("a:\n\tb: 1\n", 2, "tab"),
        ("a:\n  - x\n\t- y\n", 3, "tab"),
        ("a: 1\nb:\t2\n", 2, "tab"),
        ("a:\n\xa0\xa0b: 1\n", 2, "no-break space"),
        ("# c\na:\xa01\nb: 2\n", 2, "no-break space"),
        ("a: 1\nb: 2\na: 3\n", 3, "`a` is already on line 1"),
        ("a: 1\r\nb: {x: 1, 'x': 2}\r\n", 2, "`x` is already on line 2"),
        (bomb("[{}]"), 6, "Aliases repeat"),
        (bomb("{{<<: [{}]}}"), 6, "Aliases repeat"),
        ("a: &a [*a]\n", 1, "no finished anchor"),
        ("a: 1\nb: " + "[" * 5000, 2, "nest over"),
        ("a: !!python/object/apply:os.getcwd []\n", 1, "is not allowed"),
        ("a: 1\n---\nb: 2\n", 3, "second document"),
        ("a: 1\nb: note: this\n", 2, "not valid YAML"),
        ("a: 1\nb: {{value}}\n", 2, "key must be plain text"),
        ("a: 1\nb: \x1b[0m\n", 2, "U+001B"),
        ("a: 1\nb: Zoë\n".encode("cp1252"), 2, "not UTF-8"),
        ("a: 1\n".encode("utf-16"), 1, "not UTF-8"),
        ('a: 1\nb: "\\UFFFFFFFF"\n', 2, "not valid YAML"),
        ("%YAML 1.9\n---\na: 1\n", 1, "not valid YAML"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, line, problem):
    with pytest.raises(DocumentError) as caught:
        loaded(tmp_path, content)
    assert caught.value.line == line
    assert problem in caught.value.problem


def test_a_huge_or_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="over 2 MB"):
        loaded(tmp_path, "#" * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="Cannot read"):
        load_document(tmp_path)


def test_each_misfit_has_its_line():
    class Step(BaseModel):
        to: int

    class Plan(BaseModel):
        steps: list[Step]

    with pytest.raises(InputError) as caught:
        parse_document("steps:\n  - to: 1\n  - to: b\n  - {}\n", "p.yaml").validate(Plan)
    assert caught.value.cause.splitlines() == [
        "p.yaml:3: steps[1].to: should be an integer, but is 'b'.",
        "p.yaml:4: steps[2]: `to` is missing.",
    ]
