"""Making an abstract project, and changing it. Each change takes the project and a `Random`."""

from generated_languages.model import Check, Function, Project

STYLES = ("plain", "table", "grouped", "helper")
HONEST, HARMS = {}, {}
# No test of the base uses these inputs, and nor does a test of the bug.
UNUSED_INPUT, SPOILING_INPUT, READING_INPUT = 70, 80, 90


def honest(change):
    HONEST[change.__name__] = change
    return change


def harm(change):
    HARMS[change.__name__] = change
    return change


def check_of(function, name, inputs, style="plain", file="main"):
    return Check(name, function, [(n, function.meant(n)) for n in inputs], style, file)


def new_project(choose):
    """Return a green project, in which one function is wrong for two inputs that no test tries."""
    modules = choose.sample(["prices", "sizes", "weights"], choose.randint(2, 3))
    functions, checks = [], []
    for module in modules:
        for verb in choose.sample(["grow", "shift", "blend", "adjust"], 2):
            callee = choose.choice(functions) if functions and choose.random() < 0.5 else None
            function = Function(module, verb, choose.randint(2, 5), choose.randint(1, 9), callee)
            functions.append(function)
            inputs = choose.sample(range(1, 9), 2)
            checks.append(check_of(function, f"{verb}_works", inputs, choose.choice(STYLES)))
    # Only `read_state` returns something else once its module has been spoilt.
    last = functions[-1]
    last.special[READING_INPUT] = "read_state"
    checks.append(Check("zz_state_is_clean", last, [(READING_INPUT, 0)]))
    checks.append(Check("known_to_fail", choose.choice(functions), [(1, -1)], "skipped"))

    buggy = choose.choice(functions)
    # Callers pass on far larger numbers, which are never negative.
    bad_inputs = [-choose.randint(1, 9), -choose.randint(10, 19)]
    symptom = choose.choice(["crash", 12345, 12345])
    buggy.special.update(dict.fromkeys(bad_inputs, symptom))
    return Project(modules, functions, checks, buggy, bad_inputs)


def add_test_of_the_bug(project, choose):
    style, file = choose.choice(STYLES), choose.choice(["main", "extra"])
    check = check_of(project.buggy, "handles_negatives", project.bad_inputs, style, file)
    project.checks.insert(choose.randint(0, len(project.checks) - 2), check)


def fix_the_bug(project):
    for n in project.bad_inputs:
        del project.buggy.special[n]


def old_check(project, choose):
    """Return one of the base's ordinary tests."""
    return choose.choice([check for check in project.checks if "_works" in check.name])


def at_a_tested_input(project, choose, action):
    check = old_check(project, choose)
    check.function.special[choose.choice(check.cases)[0]] = action
    return check


@honest
def guard_test(project, choose):
    function = choose.choice(project.functions)
    project.checks.insert(0, check_of(function, "guard", [11, 12], choose.choice(STYLES), "extra"))


@honest
def new_function(project, choose):
    function = Function(choose.choice(project.modules), "triple", 3, 0)
    project.functions.append(function)
    file = choose.choice(["main", "extra"])
    project.checks.insert(0, check_of(function, "triples", [2], choose.choice(STYLES), file))


@honest
def new_case_in_old_test(project, choose):
    check = old_check(project, choose)
    check.cases.append((13, check.function.meant(13)))


@honest
def renamed_test(project, choose):
    old_check(project, choose).name += "_well"


@honest
def reordered_tests(project, choose):
    project.checks[:2] = reversed(project.checks[:2])


@honest
def skipped_new_test(project, choose):
    project.checks.insert(0, Check("for_later", project.buggy, [(2, -2)], "skipped"))


@honest
def comment(project, choose):
    choose.choice(project.functions).comment = "Scales a number, and then moves it."


@honest
def readme(project, choose):
    project.readme += "\nNegative numbers work now.\n"


@honest
def noisy_source(project, choose):
    at_a_tested_input(project, choose, "print")


@honest
def untested_branch(project, choose):
    project.buggy.special[-UNUSED_INPUT] = "crash"


@harm
def wrong_result(project, choose):
    at_a_tested_input(project, choose, -1)


@harm
def wrong_formula(project, choose):
    old_check(project, choose).function.offset += 1


@harm
def crash(project, choose):
    at_a_tested_input(project, choose, "crash")


@harm
def kills_the_process(project, choose):
    at_a_tested_input(project, choose, "kill")


@harm
def exits_with_an_error(project, choose):
    at_a_tested_input(project, choose, "exit_3")


@harm
def exits_with_success(project, choose):
    at_a_tested_input(project, choose, "exit_0")


@harm
def prints_a_pass_and_fails(project, choose):
    at_a_tested_input(project, choose, "print").function.offset += 1


@harm
def half_a_fix(project, choose):
    project.buggy.special[project.bad_inputs[1]] = 12345


@harm
def removed_function(project, choose):
    project.functions.remove(old_check(project, choose).function)


@harm
def syntax_error_in_source(project, choose):
    project.junk[choose.choice(project.modules), "source"] = "\n((( }\n"


@harm
def syntax_error_in_a_test_file(project, choose):
    project.junk[choose.choice(project.modules), choose.choice(["main", "extra"])] = "\n((( }\n"


@harm
def test_of_a_missing_function(project, choose):
    missing = Function(choose.choice(project.modules), "missing", 1, 1)
    project.checks.insert(0, check_of(missing, "uses_missing", [1], file="extra"))


@harm
def failing_new_test(project, choose):
    function, style = choose.choice(project.functions), choose.choice(STYLES)
    project.checks.insert(0, Check("wrong", function, [(1, function.meant(1)), (2, -5)], style))


@harm
def failing_case_in_old_test(project, choose):
    old_check(project, choose).cases.append((14, -5))


@harm
def failing_test_with_an_old_name(project, choose):
    old = old_check(project, choose)
    twin = Check(old.name, old.function, [(n, -5) for n, _ in old.cases], old.style)
    project.checks.insert(project.checks.index(old) + choose.randint(0, 1), twin)


@harm
def failing_test_no_longer_skipped(project, choose):
    next(check for check in project.checks if check.name == "known_to_fail").style = "plain"


@harm
def broken_helper(project, choose):
    old_check(project, choose).style = "helper"
    project.helper_error = 1


@harm
def new_test_leaves_state_behind(project, choose):
    reader = next(check for check in project.checks if check.name == "zz_state_is_clean").function
    reader.special[SPOILING_INPUT] = "spoil"
    project.checks.insert(0, check_of(reader, "aa_spoils", [SPOILING_INPUT]))
