"""Trial folders, stages, manifests and bundles. Imports no torch.

A worker hands each trial's `Outcome` to `Workspace.save_trial`, which writes a folder with its `Record`.
`results.gather` reads those records and the manifests into `Results`; `bundles.read_bundle` gives the same
from an export. `Results.planned()` joins the two into the table from which `denoiselab.report` starts.
"""

from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.provenance import Provenance, provenance
from denoiselab.workspace.record import Record

__all__ = ["Provenance", "Record", "Workspace", "provenance"]
