from .auditing import Audit, audit
from .base.errors import InputError, TargetError, TellsignError
from .clones.canary import PlantedKey, Planting, plant
from .clones.promprint.fingerprint import Fingerprint
from .clones.promprint.making import Options, fingerprint, fingerprint_many
from .clones.prompts import read_prompt, read_prompt_table
from .clones.prompts.prompt import Prompt
from .clones.sweeping import Sweep, sweep
from .clones.verification import Verification, verify, verify_planted
from .comparing import Comparison, compare
from .connecting import Connection, connect
from .identity import Identification, Reference, enroll, identify, models, train
from .logs import Reply
from .scanning import Scan, scan
from .targets import open_target

__all__ = [
    "Audit",
    "Comparison",
    "Connection",
    "Fingerprint",
    "Identification",
    "InputError",
    "Options",
    "PlantedKey",
    "Planting",
    "Prompt",
    "Reference",
    "Reply",
    "Scan",
    "Sweep",
    "TargetError",
    "TellsignError",
    "Verification",
    "audit",
    "compare",
    "connect",
    "enroll",
    "fingerprint",
    "fingerprint_many",
    "identify",
    "models",
    "open_target",
    "plant",
    "read_prompt",
    "read_prompt_table",
    "scan",
    "sweep",
    "train",
    "verify",
    "verify_planted",
]
