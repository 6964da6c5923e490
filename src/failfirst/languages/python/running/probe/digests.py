"""Hashing any object, with all that it refers to, into a number: its *digest*.

Comparing the digests from two test processes shows which module-level values a patch has changed.
What differs in every run, such as addresses and the present time, is left out.

None of the project's code runs here: no `repr`, no property, no `__getattr__`. Otherwise looking at
a lazy object would change it. Strings hash alike because both processes have one PYTHONHASHSEED.
"""

import gc
import re
import sys
import types
import weakref
from time import monotonic, time  # bound now, as tests stop the clock
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Set, Tuple

_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_WITHOUT_CONTENT = (types.CodeType, types.FrameType, types.TracebackType, types.GeneratorType)
_BUILT_IN_FUNCTIONS = tuple(map(type, (len, str.join, str.__add__, "".__add__)))
# What these hold differs from run to run, or belongs to the runner.
_UNSTABLE_MODULES = re.compile(
    r"(_io|io|socket|_socket|selectors|asyncio|pluggy|failfirst_probe|unittest\.(case|result|runner|suite)"
    r"|_pytest(?!\.mark))(\.|$)"
)
_UNSTABLE_CLASSES = {
    *("logging.Logger", "logging.Handler", "threading.Thread", "sqlite3.Connection"),
    # A mock may refer to os.environ. Variables are compared separately, less the runner's own.
    "os._Environ",
}
# Attributes that Python or a test runner keeps for its own use. They are left out of digests.
BOOKKEEPING = {
    *("__builtins__", "__cached__", "__loader__", "__spec__", "__warningregistry__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__static_attributes__", "__slotnames__"),
    *("_abc_impl", "__annotate__", "__annotate_func__", "@py_builtins", "@pytest_ar"),
    *("_classSetupFailed", "_class_cleanups", "tearDown_exceptions"),
}
# An integer in this range is taken to be a memory address, such as the result of `id()`.
_ADDRESSES = range(2**44, 2**48)
_ADDRESS_IN_TEXT = re.compile(r"\b0x[0-9a-f]{9,}|(?<!\d)\d{14,15}(?!\d)")
_A_DAY = 24 * 3600
_MONOTONIC_START = monotonic()
_SLOT = type(object.__repr__)  # the type of a special method that is written in C
_OWN_DICT = (types.GetSetDescriptorType, types.MemberDescriptorType)

Parts = Tuple[str, Sequence[Any]]
"""A label, and the objects that something holds."""


class _Node:
    """An object whose digest is being worked out.

    `waiting` has the parts that are still to be visited, and `values` the digests of those that are
    done. `position` and `lowest` are the index and the low-link of Tarjan's algorithm. `own` is the
    digest without the other objects of its cycle.
    """

    __slots__ = (
        "is_set",
        "key",
        "label",
        "links",
        "lowest",
        "own",
        "position",
        "values",
        "waiting",
    )

    def __init__(self, key: int, parts: Parts, position: int) -> None:
        self.key = key
        self.label = hash(parts[0])
        self.waiting: Iterator[Any] = iter(parts[1])
        self.values = [self.label]
        self.links: List[_Node] = []
        """The objects that it holds, and that lead back to it."""
        self.position = self.lowest = position
        self.is_set = parts[0] in ("set", "frozenset")
        self.own = 0

    def link(self, other: "_Node") -> None:
        """Note that this object holds `other`, which is in a reference cycle with it."""
        self.values.append(other.label)
        self.links.append(other)
        self.lowest = min(self.lowest, other.lowest)

    def combine(self, values: List[int]) -> int:
        """Hash the digests of the object's parts. Their order counts unless it is a set."""
        return hash(tuple(sorted(set(values)) if self.is_set else values))


class Digester:
    """Visits each object once. Use a new one whenever objects may have changed."""

    def __init__(
        self, is_followed: Callable[[str], bool], scrub: Callable[[str], str], ignored: Set[str]
    ) -> None:
        """A class's attributes count if its module `is_followed`, except for methods with `ignored`
        names. `scrub` takes out of a string whatever differs between workspaces."""
        self._is_followed = is_followed
        self._scrub = scrub
        self._ignored = ignored
        self._now, self._monotonic_now = time(), monotonic()
        # `mock.patch.dict(sys.modules)` holds it, but what was loaded when is not compared.
        self._done: Dict[int, int] = {id(sys.modules): hash("sys.modules")}
        self._kept_alive: List[Any] = []
        self._readers: Dict[int, Callable[[Any], Parts]] = {}

    def digest(self, root: Any) -> int:
        """Return the digest of an object.

        Objects that refer to each other in a cycle are digested as one group, so the result does
        not depend on where the cycle is entered. The groups are found with Tarjan's algorithm.
        """
        if type(root) in _PLAIN:
            return self._plain(root)
        if id(root) in self._done:
            return self._done[id(root)]
        done = self._done
        unfinished: Dict[int, _Node] = {}
        path = [self._visit(root, unfinished)]
        while path:
            node = path[-1]
            for child in node.waiting:
                key = id(child)
                if key in done:
                    node.values.append(done[key])
                elif type(child) in _PLAIN:
                    node.values.append(self._plain(child))
                elif key in unfinished:
                    node.link(unfinished[key])
                else:
                    path.append(self._visit(child, unfinished))
                    break
            else:
                path.pop()
                if node.lowest < node.position:
                    path[-1].link(node)
                    continue
                self._finish_group(node, unfinished)
                if path:
                    path[-1].values.append(done[node.key])
        return done[id(root)]

    def _visit(self, value: Any, unfinished: Dict[int, _Node]) -> _Node:
        """Take an object apart, and add it to those that are `unfinished`."""
        self._kept_alive.append(value)  # so that its id stays its own
        kind = type(value)
        if id(kind) not in self._readers:
            self._readers[id(kind)] = self._reader_for(kind)
        node = _Node(id(value), self._readers[id(kind)](value), len(unfinished))
        unfinished[node.key] = node
        return node

    def _finish_group(self, first: _Node, unfinished: Dict[int, _Node]) -> None:
        """Give a digest to `first`, and to each object that is in a cycle with it."""
        group = [unfinished.popitem()[1] for _ in range(len(unfinished) - first.position)]
        for node in group:
            node.own = node.combine(node.values)
        if not first.links:
            self._done[first.key] = first.own
            return
        # In a cycle, no digest can be built from the finished digests of the others. So each object
        # is hashed with its direct neighbours, and then with a sum over the whole cycle. A sum does
        # not depend on where the walk entered the cycle.
        with_links = [hash((n.own, n.combine([link.own for link in n.links]))) for n in group]
        whole_group = sum(with_links)
        for index, node in enumerate(group):
            self._done[node.key] = hash((with_links[index], whole_group))

    def _plain(self, value: Any) -> int:
        """Return the digest of a string, a number or None. All addresses get the same one."""
        kind = type(value)
        if kind is str:
            text = self._scrub(value) if "/" in value else value
            # Shorter text is unlikely to hold an address, and longer text is slow to search.
            digest = hash(_ADDRESS_IN_TEXT.sub("", text) if 14 <= len(text) < 200 else text)
        elif kind is int and value in _ADDRESSES:
            digest = hash("an address")
        elif kind in (int, float) and self._is_the_present(value):
            digest = hash("the present")
        else:
            # Python gives 1, 1.0 and True one hash, and likewise -1 and -2.
            digest = hash((kind.__name__, hex(value) if kind is int else repr(value)))
        self._kept_alive.append(value)
        self._done[id(value)] = digest
        return digest

    def _is_the_present(self, number: float) -> bool:
        """Return True if a number looks as if it was read from a clock during this run."""
        if self._now - _A_DAY < number < self._now + _A_DAY:
            return True
        # A round number in that range, such as a timeout of 2.5, is no clock reading.
        return _MONOTONIC_START < number < self._monotonic_now and number != round(number, 3)

    def _reader_for(self, kind: type) -> Callable[[Any], Parts]:
        """Return the function that takes apart the objects of one class."""
        name = class_name(kind)
        bases = [class_name(base) for base in _bases_of(kind)]
        if kind is list:
            return _list_parts
        if kind in (tuple, set, frozenset):
            return lambda value: (kind.__name__, list(value))
        if kind is dict:
            return lambda value: ("dict", [*value, *value.values()])
        if kind is types.FunctionType:
            return _function_parts
        if kind in _BUILT_IN_FUNCTIONS:
            return lambda value: (value.__qualname__, gc.get_referents(value))
        if "builtins.type" in bases:
            return self._class_parts
        if "builtins.module" in bases:
            return lambda value: ("module", [own_dict(value).get("__name__")])
        if "pathlib.PurePath" in bases and name.startswith("pathlib"):
            return lambda value: ("path", [str(value)])
        by_name: Dict[str, Callable[[Any], Parts]] = {
            "datetime.datetime": self._datetime_parts,
            "re.Pattern": _pattern_parts,
            "functools._lru_cache_wrapper": _lru_cache_parts,
            "_contextvars.ContextVar": _context_variable_parts,
            "builtins.ContextVar": _context_variable_parts,  # its name in older versions
        }
        if name in by_name:
            return by_name[name]
        if issubclass(kind, weakref.ref):
            return lambda value: ("weak reference", [weakref.ref.__call__(value)])
        is_unstable = _UNSTABLE_MODULES.match(name) or _UNSTABLE_CLASSES.intersection(bases)
        if is_unstable or kind in _WITHOUT_CONTENT:
            return lambda value: (name, ())
        return _instance_reader(kind)

    def _class_parts(self, kind: type) -> Parts:
        """Return a class's name, with its bases and attributes if its module is followed."""
        name = class_name(kind)
        if not self._is_followed(module_of(kind)):
            return name, ()
        attributes = class_attributes(kind, self._ignored)
        return name, [type(kind), *_bases_of(kind)[1:], *attributes, *attributes.values()]

    def _datetime_parts(self, moment: Any) -> Parts:
        """Return a datetime's parts. All that are within two days of now count as equal."""
        # 719163 is the ordinal of 1 January 1970.
        days_since_1970 = moment.toordinal() - 719163
        is_now = abs(days_since_1970 - self._now / _A_DAY) < 2
        time_of_day = "the present" if is_now else repr(moment.replace(tzinfo=None))
        return "datetime", [time_of_day, moment.tzinfo]


def _list_parts(items: List[Any]) -> Parts:
    """Return a list's items.

    A list of entries that start with an `id()`, such as a signal's receivers, counts as a set.
    Whether it has an entry twice depends on whether Python happened to use an address again.
    """
    if not items or not all(map(_starts_with_address, items)):
        return "list", list(items)
    return "set", [entry for entry in items if not any(map(_is_dead_reference, entry))]


def _starts_with_address(entry: Any) -> bool:
    """Return True for a tuple whose first item is, or contains, what looks like an `id()`."""
    if type(entry) is not tuple or not entry:
        return False
    key = entry[0] if type(entry[0]) is tuple else entry[:1]
    return any(type(part) is int and part in _ADDRESSES for part in key)


def _is_dead_reference(value: Any) -> bool:
    """Return True for a weak reference whose object is gone."""
    return issubclass(type(value), weakref.ref) and weakref.ref.__call__(value) is None


def _function_parts(function: Any) -> Parts:
    """Return a function's defaults, closure and attributes.

    Its code is left out, because failfirst records separately which tests run that.
    """
    held = [function.__defaults__, function.__kwdefaults__, function.__closure__]
    if function.__name__.startswith("__"):
        # Callers write `Thing(...)` and not `__init__`, so they are found through the class. Its
        # digest therefore has to change when such a method's parameters do.
        code = function.__code__
        held += code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return function.__qualname__, [*held, function.__dict__ or None]


def _lru_cache_parts(function: Any) -> Parts:
    """Return the entries of an `lru_cache` as a set, since their order changes no result.

    The order can differ between two runs of the same code. Django, for one, keeps its checks in a
    set, and so calls them in an order that depends on their addresses.
    """
    attributes = function.__dict__
    held = [each for each in gc.get_referents(function) if not _is_lru_class(each)]
    cache = [each for each in held if type(each) is dict and each is not attributes][-1]
    if not any(_is_lru_class(type(each)) for each in cache.values()):
        return "set", [attributes, *cache.items()]
    # A cache of limited size has its results in a linked list. The garbage collector shows that
    # list first, as a key, its result, the next key, and so on.
    entries = [(held[2 * number], held[2 * number + 1]) for number in range(len(cache))]
    if {id(key) for key, _ in entries} != {id(key) for key in cache}:
        return "cache", held  # this version of Python shows it in another way
    return "set", [attributes, *entries]


def _is_lru_class(value: Any) -> bool:
    """Return True for one of the internal classes of `functools.lru_cache`."""
    return type(value) is type and class_name(value).startswith("functools._lru_")


def _context_variable_parts(variable: Any) -> Parts:
    """Return a context variable's present value, its name and its default."""
    return "context variable", [variable.get(None), *gc.get_referents(variable)]


def _pattern_parts(pattern: Any) -> Parts:
    """Return a regular expression's text and flags."""
    return "pattern", [pattern.pattern, pattern.flags]


def _instance_reader(kind: type) -> Callable[[Any], Parts]:
    """Return a function that lists what an instance of an ordinary class holds.

    That is its class, its attributes, and whatever else the garbage collector sees in it, such as
    the items of a list subclass. A type written in C, such as Decimal, also has a value that
    neither shows, which is read through Python's own `__repr__`. None of the class's own code runs.
    """
    name = class_name(kind)
    dict_getter = _inherited(kind, "__dict__", _OWN_DICT)
    built_in_repr = _inherited(kind, "__repr__", (_SLOT,))
    has_value_of_its_own = built_in_repr is not object.__repr__

    def read(value: Any) -> Parts:
        # Get the dict first: Python may build it only on demand, which changes what gc sees.
        attributes = dict_getter.__get__(value, kind) if dict_getter else None
        held = [each for each in gc.get_referents(value) if each is not attributes]
        held = [each for each in held if each is not kind]
        if dict_getter and type(attributes) is dict:
            values = {id(each) for each in attributes.values()}
            held = [each for each in held if id(each) not in values or has_value_of_its_own]
            # The order in which attributes were set is no part of an object's state.
            names = sorted(each for each in attributes if type(each) is str)
            named = [*names, *(attributes[each] for each in names)]
        else:
            named = [attributes]
        if issubclass(kind, dict):
            held += dict.keys(value)  # the garbage collector skips keys that are strings
        if issubclass(kind, (set, frozenset)):
            held = [{*held}] if all(type(each) in _PLAIN for each in held) else held
        elif has_value_of_its_own and all(type(each) in _PLAIN for each in held):
            held.append(_built_in_value(value, built_in_repr))
        return name, [kind, *named, *held]

    return read


def _built_in_value(value: Any, built_in_repr: Any) -> Any:
    """Return what an object that is written in C holds, such as a Decimal or an array."""
    try:
        return memoryview(value).tobytes()
    except Exception:
        try:
            return _ADDRESS_IN_TEXT.sub("", built_in_repr(value))
        except Exception:
            return None


def _inherited(kind: type, name: str, built_in_types: Tuple[type, ...]) -> Optional[Any]:
    """Return a class's attribute as Python itself provides it, passing over any override."""
    found = (_class_dict(base).get(name) for base in _bases_of(kind))
    return next((each for each in found if type(each) in built_in_types), None)


def _bases_of(kind: type) -> Tuple[type, ...]:
    """Return a class and all of its bases. One that is written in C has none until it is used."""
    return vars(type)["__mro__"].__get__(kind) or (kind,)


def _class_dict(kind: type) -> Any:
    """Return a class's own attributes, without going through its metaclass."""
    return vars(type)["__dict__"].__get__(kind) or {}


def class_attributes(kind: type, ignored_methods: Set[str]) -> Dict[str, Any]:
    """Return what a class itself defines, in the order of its definition."""
    return {
        name: value
        for name, value in list(_class_dict(kind).items())
        if type(name) is str and name not in BOOKKEEPING
        if not (name in ignored_methods and is_method(value))
    }


def is_method(value: Any) -> bool:
    """Return True for a function, a static or class method, or a property."""
    return type(value) in (types.FunctionType, staticmethod, classmethod, property)


def own_dict(module: Any) -> Dict[str, Any]:
    """Return a module's globals without attribute access, which could make a lazy one import."""
    found: Dict[str, Any] = vars(types.ModuleType)["__dict__"].__get__(module)
    return found or {}


def module_of(kind: type) -> str:
    """Return the name of a class's module, without going through its metaclass. May be empty."""
    try:
        module = vars(type)["__module__"].__get__(kind)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def class_name(kind: type) -> str:
    """Return a class's full name, such as `decimal.Decimal`."""
    return f"{module_of(kind)}.{vars(type)['__qualname__'].__get__(kind)}"
