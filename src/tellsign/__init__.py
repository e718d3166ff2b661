"""Which model is behind an LLM app, and is it running a copy of your system prompt?"""

from typing import TYPE_CHECKING

from tellsign.errors import InputError, TargetError, TellsignError
from tellsign.lazy import lazy_exports

if TYPE_CHECKING:
    from tellsign.auditing import Audit, audit
    from tellsign.clones.echoes.result import PromptVerification
    from tellsign.clones.echoes.sweeping import PromptSweep
    from tellsign.clones.fingerprints.format import Fingerprint
    from tellsign.clones.fingerprints.making.batch import fingerprint_many
    from tellsign.clones.fingerprints.making.fingerprinting import Options, fingerprint
    from tellsign.clones.fingerprints.sweeping import Sweep
    from tellsign.clones.fingerprints.verification import Verification
    from tellsign.clones.planting import PlantedKey, PlantedVerification, Planting, plant, verify_planted
    from tellsign.clones.prompts import read_prompt, read_prompt_table
    from tellsign.clones.prompts.prompt import Prompt
    from tellsign.clones.sweeping import sweep
    from tellsign.clones.verification import verify
    from tellsign.comparing import Comparison, compare
    from tellsign.connecting import Connection, connect
    from tellsign.identity import Identification, Reference, enroll, identify, models, train
    from tellsign.logs import Reply
    from tellsign.scanning import Scan, scan
    from tellsign.targets import open_target

__all__ = [
    "Audit",
    "Comparison",
    "Connection",
    "Fingerprint",
    "Identification",
    "InputError",
    "Options",
    "PlantedKey",
    "PlantedVerification",
    "Planting",
    "Prompt",
    "PromptSweep",
    "PromptVerification",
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

__getattr__ = lazy_exports(
    __name__,
    {
        "auditing": "Audit audit",
        "clones.prompts.prompt": "Prompt",
        "clones.echoes.result": "PromptVerification",
        "clones.echoes.sweeping": "PromptSweep",
        "clones.fingerprints.format": "Fingerprint",
        "clones.fingerprints.making.batch": "fingerprint_many",
        "clones.fingerprints.making.fingerprinting": "Options fingerprint",
        "clones.fingerprints.sweeping": "Sweep",
        "clones.fingerprints.verification": "Verification",
        "clones.sweeping": "sweep",
        "clones.verification": "verify",
        "clones.planting": "PlantedKey PlantedVerification Planting plant verify_planted",
        "clones.prompts": "read_prompt read_prompt_table",
        "comparing": "Comparison compare",
        "connecting": "Connection connect",
        "identity": "Identification Reference enroll identify models train",
        "logs": "Reply",
        "scanning": "Scan scan",
        "targets": "open_target",
    },
)
