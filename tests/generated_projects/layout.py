"""Where a project keeps its package, its tests and its pytest settings."""

import copy
import json
from dataclasses import dataclass

PROJECT_TABLE = '[project]\nname = "shop"\nversion = "1"\n'
INI_SECTIONS = {"pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


@dataclass(frozen=True)
class Layout:
    package_folder: str
    test_folder: str
    test_imports: str
    """`package` (the test folder has an `__init__.py`), or an import mode of pytest."""
    settings_file: str
    has_testpaths: bool
    conftest_in_root: bool

    def describe(self, tree):
        """Return a few words for a line of output."""
        words = [f"{self.package_folder}/", f"{self.test_folder}/"]
        words += [self.test_imports, self.settings_file]
        if self.has_testpaths or tree.needs_testpaths:
            words.append("testpaths")
        return words

    def real_path(self, path):
        """Return where a path under `shop` or `tests` lies in this layout."""
        if path == "tests/conftest.py" and self.conftest_in_root:
            return "conftest.py"
        top, slash, rest = path.partition("/")
        folders = {"shop": self.package_folder, "tests": self.test_folder}
        return folders.get(top, top) + slash + rest


def choose_layout(chance):
    package_folder = chance.choice(["shop", "src/shop"])
    test_folders = ["tests", "testing", "qa", f"{package_folder}/tests"]
    [test_folder] = chance.choices(test_folders, weights=[6, 1, 1, 2])
    [test_imports] = chance.choices(["prepend", "package", "importlib"], weights=[3, 2, 1])
    settings_files = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"]
    [settings_file] = chance.choices(settings_files, weights=[3, 3, 2, 1])
    return Layout(
        package_folder=package_folder,
        test_folder=test_folder,
        test_imports=test_imports,
        settings_file=settings_file,
        has_testpaths=chance.random() < 0.5,
        conftest_in_root=chance.random() < 0.25,
    )


def render(tree, layout):
    """Return the tree's real files, as a dict from path to text."""
    files = {"pyproject.toml": PROJECT_TABLE, layout.real_path("shop/__init__.py"): ""}
    helpers_module = "helpers"
    if layout.test_imports == "package":
        files[layout.real_path("tests/__init__.py")] = ""
        helpers_module = layout.test_folder.removeprefix("src/").replace("/", ".") + ".helpers"
    for path, text in tree.files.items():
        if path.endswith(".py"):
            text = with_imports_first(text).replace("from helpers ", f"from {helpers_module} ")
        files[layout.real_path(tree.moves.get(path, path))] = text

    settings = all_settings(tree, layout)
    if layout.settings_file == "pyproject.toml":
        files["pyproject.toml"] += as_toml(settings)
    else:
        files[layout.settings_file] = as_ini(settings, INI_SECTIONS[layout.settings_file])
    return files


def with_imports_first(text):
    """Gather the imports that several features wrote into one module at its top."""
    imports = set()
    body = ""
    for line in text.splitlines(keepends=True):
        if line.startswith(("import ", "from ")):
            imports.add(line)
        else:
            body += line
    while "\n\n\n\n" in body:
        body = body.replace("\n\n\n\n", "\n\n\n")
    return ("".join(sorted(imports)) + "\n\n" + body.lstrip("\n")).lstrip("\n")


def all_settings(tree, layout):
    """Return the settings that the features chose, with those that the layout needs."""
    tree = copy.deepcopy(tree)
    if layout.package_folder.startswith("src/"):
        tree.add_setting("pythonpath", "src")
    if layout.test_imports == "importlib":
        tree.add_setting("addopts", "--import-mode=importlib")
        tree.add_setting("pythonpath", layout.test_folder)

    other_testpaths = tree.settings.pop("testpaths", [])
    if layout.has_testpaths or tree.needs_testpaths:
        for path in ("tests", *other_testpaths):
            tree.add_setting("testpaths", layout.real_path(path))
    return tree.settings


def as_toml(settings):
    text = "\n[tool.pytest.ini_options]\n"
    for name, values in sorted(settings.items()):
        if name in ("addopts", "xfail_strict"):
            text += f"{name} = {json.dumps(' '.join(values))}\n"
        else:
            text += f"{name} = {json.dumps(values)}\n"
    return text


def as_ini(settings, section):
    text = f"[{section}]\n"
    for name, values in sorted(settings.items()):
        separator = "\n    " if name in ("filterwarnings", "markers") else " "
        text += f"{name} ={separator}{separator.join(values)}\n"
    return text
