"""Where the configuration and the results that come with denoiselab lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A checkout has these folders at its top level; a wheel carries them inside the package.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]

CONF = _ROOT / "conf"
SWEEPS = _ROOT / "sweeps"
RESULTS = _ROOT / "results"
