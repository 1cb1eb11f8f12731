"""From what a user names (a domain, examples, a generator) to a source of instances."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from relplan.diagnostics import RelplanError
from relplan.domains.catalog import bundled_domains, bundled_name, domain_path, instance_numbers
from relplan.generators.bundled import BUNDLED
from relplan.generators.functions import FunctionSource, Generator, load_generator
from relplan.generators.source import MAX_SIZE, InstanceSource, Size
from relplan.model.problem import Domain, Kind, Problem
from relplan.problems.reading import InstanceName, instance_paths, read_domain, read_files

__all__ = ["InstanceSource", "Size", "instance_source", "parse_sizes"]

_SIZE = re.compile(r"[0-9]{1,9}(x[0-9]{1,9})*")


def parse_sizes(text: str) -> list[Size]:
    """`3,4,6` or `2x2,3x3`."""
    sizes = []
    for word in text.split(","):
        if not _SIZE.fullmatch(bare := word.strip().lower()):
            hint = "write sizes as 3,4,6 or 2x2,3x3"
            raise RelplanError(f"'{word.strip()}' is not a size", hint=hint)
        sizes.append(tuple(map(int, bare.split("x"))))
        if min(sizes[-1]) < 1 or max(sizes[-1]) > MAX_SIZE:
            raise RelplanError(f"size {bare} is not between 1 and {MAX_SIZE:,}")
    return sizes


def instance_source(
    domain: str | Path,
    examples: Iterable[InstanceName] | InstanceName | None = (),
    generator: str | Generator | None = None,
    options: Mapping[str, object] | None = None,
) -> InstanceSource:
    """A `generator` wins, then `examples` (or the domain file's own), then a bundled generator.

    `options` go to the generator's keyword-only parameters.
    """
    reading = read_files(domain_path(domain), instance_paths(domain, examples))
    model, problems = reading.sound_domain(), reading.problems
    if isinstance(generator, str):
        generator = load_generator(generator)
    elif generator is not None and not callable(generator):
        raise RelplanError(f"a generator is a function or 'FILE.py:NAME', not {generator!r}")
    if generator is None and problems:
        if options:
            raise RelplanError("options are for generators; instances made from examples take none")
        return from_examples(problems)
    if generator := generator or BUNDLED.get(bundled_name(domain) or bundled_twin(model) or ""):
        return FunctionSource(model, generator, options or {}, problems)
    numbers = instance_numbers(domain)[:4]
    such_as = f", such as {numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else ""
    raise RelplanError(
        f"{domain} has no generator, and no examples were given",
        hint=f"name some small instances{such_as} (with `generate`, after --like), "
        "or pass --generator FILE.py:NAME",
    )


def from_examples(examples: Iterable[Problem]) -> InstanceSource:
    """Instances of any size like these or, where that is not safe, these with other starts."""
    from relplan.generators.derived.resized import ResizedSource
    from relplan.generators.derived.varied import VariedSource
    from relplan.generators.derived.worlds import CannotResizeError

    problems = tuple(examples)
    if not problems:
        raise RelplanError("at least one example is needed")
    try:
        return ResizedSource(problems)
    except CannotResizeError as reason:
        return VariedSource(problems, str(reason))


def bundled_twin(domain: Domain) -> str | None:
    """The bundled domain that this is a copy of, or the original of."""

    def declared(each: Domain) -> tuple[str, set[object]]:
        fluents = each.fluents_of(Kind.NON_FLUENT, Kind.STATE, Kind.ACTION)
        return each.name, {(f.name, f.kind, f.parameters, f.range) for f in fluents}

    for name, path in bundled_domains().items():
        same_language = (path.suffix == ".pddl") == domain.classical
        if same_language and declared(read_domain(path)) == declared(domain):
            return name
    return None
