"""Trial folders, stages, manifests and bundles. Imports no torch."""

from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.provenance import Provenance, provenance
from denoiselab.workspace.record import Record

__all__ = ["Provenance", "Record", "Workspace", "provenance"]
