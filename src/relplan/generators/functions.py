"""Generators: typed Python functions from random numbers and a size to an instance."""

from __future__ import annotations

import inspect
import pickle
import sys
import threading
import traceback
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from relplan.diagnostics import Location, RelplanError, did_you_mean
from relplan.generators.builder import python_line
from relplan.generators.source import InstanceSource, Size, check_invariants, show_size
from relplan.grammar.pddl.problem import completed
from relplan.grammar.rddl import check_instance
from relplan.model.problem import Domain, Instance, Problem
from relplan.store import read_source

Generator = Callable[..., Instance]

_EXAMPLE = "def ring(rng: np.random.Generator, computers: int) -> Instance"
_TRUTHS = {"true": True, "false": False}
# Threads share standard output, and perhaps a generator.
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def _users_code(path: str, doing: str) -> Iterator[None]:
    """Turn an exception into an error at the last line of `path` that it passed through."""
    try:
        # What a generator prints must not end up inside a command's JSON.
        with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if isinstance(error, RelplanError) and error.diagnostics[0].at:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError) and error.filename == path:
            lines, cause = [error.lineno], error.msg
        elif isinstance(error, RelplanError):
            cause = error.diagnostics[0].message
        at = python_line(path, lines[-1] or 1) if lines else None
        raise RelplanError(f"{doing}: {cause}", at) from error


def load_generator(reference: str) -> Generator:
    """Run the file of a `FILE.py:NAME`, and return its function."""
    path, _, name = reference.rpartition(":")
    if not path or not name.isidentifier():
        hint = "write FILE.py:NAME, as in my_generators.py:ring"
        raise RelplanError(f"'{reference}' does not name a generator", hint=hint)
    source = read_source(path)
    module = types.ModuleType(f"relplan_generator_{Path(path).stem}")
    module.__file__ = path
    # As for a script: dataclasses find their module, and the file may import its neighbours.
    sys.modules[module.__name__] = module
    if (folder := str(Path(path).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    with _users_code(path, f"cannot load {path}"):
        text = source.text.encode(errors="replace")
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    if not callable(function := getattr(module, name, None)):
        own = [k for k, v in vars(module).items() if inspect.isfunction(v) and k[0] != "_"]
        hint = did_you_mean(name, own) or f"its functions are: {', '.join(own) or 'none'}"
        raise RelplanError(f"{path} has no function {name}", hint=hint)
    return typing.cast(Generator, function)


class FunctionSource(InstanceSource):
    """After `rng`, positional parameters are the size, and keyword-only ones are options."""

    def __init__(
        self,
        domain: Domain,
        function: Generator,
        options: Mapping[str, object],
        examples: tuple[Problem, ...] = (),
    ) -> None:
        self.domain, self.function, self.examples = domain, function, examples
        plain = inspect.unwrap(getattr(function, "func", function))
        self._module = getattr(plain, "__module__", None)
        self.name = getattr(plain, "__name__", "the generator")
        code = getattr(plain, "__code__", None)
        self.path = code.co_filename if code else ""
        self.at: Location | None = python_line(self.path, code.co_firstlineno) if code else None
        with _users_code(self.path, f"cannot read the parameters of {self.name}"):
            parameters = inspect.signature(function).parameters.values()
        sizes = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD][1:]
        if not sizes:
            message = f"{self.name} must take a random generator and then at least one size"
            raise RelplanError(message, self.at, f"as in: {_EXAMPLE}")
        self.size_names = tuple(each.name for each in sizes)
        self.required = max(1, sum(each.default is each.empty for each in sizes))

        known = {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}
        self.options = {}
        for name, value in options.items():
            if name not in known:
                hint = did_you_mean(name, known) or f"its options are: {', '.join(known) or 'none'}"
                raise RelplanError(f"{self.name} has no option {name}", hint=hint)
            self.options[name] = self._option(known[name], value, getattr(plain, "__globals__", {}))
        for name, parameter in known.items():
            if parameter.default is parameter.empty and name not in options:
                hint = f"give it a default, or pass --option {name}=VALUE"
                raise RelplanError(f"{self.name} needs its option {name}", self.at, hint)

    def __getstate__(self) -> dict[str, Any]:
        """The function goes by value: importing its file would run that again, training and all."""
        import cloudpickle  # `generate` need not wait for it.

        with ExitStack() as undoing:
            module = sys.modules.get(self._module or "")
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                undoing.callback(cloudpickle.unregister_pickle_by_value, module)
            return vars(self) | {"function": cloudpickle.dumps(self.function)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, function=pickle.loads(state["function"]))

    def _option(self, parameter: inspect.Parameter, value: object, scope: dict[str, Any]) -> object:
        """Read text from the command line as the type that the parameter declares."""
        if not isinstance(value, str):
            return value
        declared = parameter.annotation
        if declared is parameter.empty:
            declared = type(parameter.default)
        with _users_code(self.path, f"cannot read the type of {parameter.name}"):
            holder = types.SimpleNamespace(__annotations__={"type": declared})
            declared = typing.get_type_hints(holder, scope)["type"]
        if typing.get_origin(declared) in (types.UnionType, typing.Union):
            declared = next(each for each in typing.get_args(declared) if each is not type(None))
        if declared is bool or typing.get_origin(declared) is Literal:
            choices = {str(each): each for each in typing.get_args(declared)} or _TRUTHS
            if value not in choices:
                hint = f"choose from {', '.join(choices)}"
                raise RelplanError(f"{parameter.name} cannot be '{value}'", hint=hint)
            return choices[value]
        try:
            return declared(value) if declared in (int, float) else value
        except ValueError:
            wanted = "a whole number" if declared is int else "a number"
            raise RelplanError(f"{parameter.name} must be {wanted}, not '{value}'") from None

    def _draw(self, size: Size, rng: np.random.Generator) -> Instance:
        numbers = size * self.required if len(size) == 1 else size
        if len(numbers) < self.required:
            wanted = " x ".join(self.size_names[: self.required])
            raise RelplanError(f"{self.name} needs {wanted}, not {show_size(size)}", self.at)
        with _users_code(self.path, f"{self.name} failed at size {show_size(size)}"):
            made = self.function(rng, *numbers, **self.options)
        if not isinstance(made, Instance):
            message = f"{self.name} returned {type(made).__name__}, not an Instance"
            raise RelplanError(message, self.at, "end it with: return build.instance()")
        for setting in "horizon", "max_actions":
            if not isinstance(getattr(made, setting) or 0, Integral):
                raise RelplanError(f"{setting} must be a whole number", made.at or self.at)
        try:
            with _users_code(self.path, f"{self.name} made a malformed instance"):
                made = completed(self.domain, made) if self.domain.classical else made
                whole = completed(self.domain, made) if self.domain.classical else made
                problem = check_instance(self.domain, whole)
                check_invariants(problem)
        except RelplanError as error:
            faults = error.__cause__ if isinstance(error.__cause__, RelplanError) else error
            hint = f"in the instance that {self.name} made at size {show_size(size)}"
            raise RelplanError(
                replace(fault, at=fault.at or made.at or self.at, hint=fault.hint or hint)
                for fault in faults.diagnostics[:5]
            ) from None
        return problem.instance
