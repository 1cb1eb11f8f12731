"""A run folder: the policy, a readable copy of its log, and, until training ends, a checkpoint."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from relplan.diagnostics import RelplanError
from relplan.dl.parser import parse_feature
from relplan.grl.history import History
from relplan.grl.policy import POLICY_FILE, VERSION, LearnedPolicy, Provenance
from relplan.mdp.structure import Vocabulary
from relplan.store import load_record

CHECKPOINT_FILE = "checkpoint.safetensors"
# Each method's folder has a module `policy` with a `POLICY` and one `learner` with a `LEARNER`.
METHODS = {"default": "relplan.grl.default", "paper": "relplan.grl.paper"}


def load_policy(folder: str | Path) -> LearnedPolicy:
    """Open a run folder. Nothing in it is run."""
    path = Path(folder, POLICY_FILE)
    fields, arrays = load_record(path, "policy", VERSION)
    try:
        vocabulary = Vocabulary.from_json(fields["vocabulary"])
        features = tuple(parse_feature(text, vocabulary, str(path)) for text in fields["features"])
        history = History.from_json(fields["history"])
        provenance = Provenance(fields["domain"], dict(fields["instances"]), history, fields["job"])
        kind: type[LearnedPolicy] = import_module(f"{METHODS[fields['method']]}.policy").POLICY
        return kind.restored(vocabulary, features, provenance, fields["network"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise RelplanError(f"{path} is not a whole policy ({error!r})") from None
