"""A run folder: the policy, a readable copy of its log, and, until training ends, a checkpoint."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from relplan.diagnostics import RelplanError
from relplan.dl.parser import parse_feature
from relplan.grl.history import History
from relplan.grl.policy import LearnedPolicy, Provenance
from relplan.mdp.structure import Vocabulary
from relplan.model.problem import Fluent, Kind, ObjectType
from relplan.store import load_record, refuse_overwrite, save_record, write_atomically

POLICY_FILE, LOG_FILE, CHECKPOINT_FILE = "policy.safetensors", "run.json", "checkpoint.safetensors"
VERSION = 1
# Each method's folder has a module `policy` with a `POLICY` and one `learner` with a `LEARNER`.
METHODS = {"default": "relplan.grl.default", "paper": "relplan.grl.paper"}


def save_policy(policy: LearnedPolicy, folder: str | Path, force: bool = False) -> None:
    refuse_overwrite(folder, force)
    own_fields, arrays = policy.stored()
    described = {
        "method": policy.method,
        "job": policy.provenance.job,
        "features": [str(feature) for feature in policy.features],
        "history": policy.history.to_json(),
    }
    fields = {
        **described,
        "vocabulary": _vocabulary_to_json(policy.vocabulary),
        "domain": policy.provenance.domain_text,
        "instances": policy.provenance.instance_texts,
        "network": own_fields,
    }
    save_record(Path(folder, POLICY_FILE), "policy", VERSION, fields, arrays)
    log = json.dumps({"version": VERSION, **described}, indent=1)
    write_atomically(Path(folder, LOG_FILE), log + "\n")


def load_policy(folder: str | Path) -> LearnedPolicy:
    """Open a run folder. Nothing in it is run."""
    path = Path(folder, POLICY_FILE)
    fields, arrays = load_record(path, "policy", VERSION)
    try:
        vocabulary = _vocabulary_from_json(fields["vocabulary"])
        features = tuple(parse_feature(text, vocabulary, str(path)) for text in fields["features"])
        history = History.from_json(fields["history"])
        provenance = Provenance(fields["domain"], dict(fields["instances"]), history, fields["job"])
        kind: type[LearnedPolicy] = import_module(f"{METHODS[fields['method']]}.policy").POLICY
        return kind.restored(vocabulary, features, provenance, fields["network"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise RelplanError(f"{path} is not a whole policy ({error!r})") from None


def _vocabulary_to_json(vocabulary: Vocabulary) -> dict[str, Any]:
    return {
        "types": [[each.name, each.parent, each.values] for each in vocabulary.types],
        "fluents": [[f.name, f.kind.value, f.parameters, f.range] for f in vocabulary.fluents],
    }


def _vocabulary_from_json(stored: dict[str, Any]) -> Vocabulary:
    types = (ObjectType(name, parent, tuple(values)) for name, parent, values in stored["types"])
    fluents = (
        Fluent(name, Kind(kind), tuple(parameters), value_range)
        for name, kind, parameters, value_range in stored["fluents"]
    )
    return Vocabulary(tuple(types), tuple(fluents))
