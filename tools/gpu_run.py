"""Runs the CUDA tests, `sweep core` and the benchmark on a GPU machine that has no network.

    python tools/gpu_run.py wheels --wheels WHEELS        # beforehand, where pip reaches an index
    python tools/gpu_run.py tests core bench --wheels WHEELS --data DATA --out OUT

The machine needs PyTorch and the usual scientific packages. The wheels add the rest, except MLflow. Each part
ends within --minutes, whatever the others did. docs/clusters.md lists what it leaves in OUT.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PURE_PYTHON = """
    annotated-types antlr4-python3-runtime cloudpickle filelock hydra-core hydra-joblib-launcher
    hydra-submitit-launcher joblib lazy-loader lightning-utilities omegaconf platformdirs pooch pydantic
    pytorch-lightning submitit torchmetrics typing-extensions typing-inspection
"""
PIP, DENOISELAB = [sys.executable, "-m", "pip"], [sys.executable, "-m", "denoiselab"]


def fetch_wheels(args: argparse.Namespace) -> None:
    common = ["--quiet", "--no-deps", "--constraint", str(ROOT / "constraints.txt")]
    subprocess.run([*PIP, "wheel", *common, "--wheel-dir", args.wheels, *PURE_PYTHON.split()], check=True)
    target = ["--only-binary=:all:", "--python-version", args.python, "--platform", args.platform]
    subprocess.run([*PIP, "download", *common, *target, "--dest", args.wheels, "pydantic-core"], check=True)


class Part:
    """Commands that share a log and a time limit."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.args, self.log = args, args.out / f"{name}.log"
        self.deadline = time.monotonic() + 60 * args.minutes
        self.log.write_text("")
        path = [ROOT / "src", args.work / "site", os.environ.get("PYTHONPATH")]
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, path))),
            "PYTHONUNBUFFERED": "1",
            "DENOISELAB_HOME": str(args.work / "runs"),
            "DENOISELAB_CACHE": str(args.work / "cache"),
            "DENOISELAB_DATA": str(args.data or ""),
            "DENOISELAB_MIRROR": "none",
        }

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, *command: object, spare: float = 0) -> int:
        """Kills the command and its children when only `spare` seconds are left."""
        words = list(map(str, command))
        with self.log.open("a") as log:
            print("$", *words, file=log, flush=True)
            process = subprocess.Popen(
                words, cwd=ROOT, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
            try:
                process.wait(self.seconds_left() - spare)
            except subprocess.TimeoutExpired:
                print("Out of time.", file=log)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            return process.wait()

    def prepare(self) -> bool:
        """Installs the wheels into the work folder, and tries the device. The code runs from the checkout."""
        site = self.args.work / "site"
        if self.args.wheels and not (site / "pydantic").exists():
            options = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--upgrade", "--target", site]
            if self.run(*PIP, "install", *options, *self.args.wheels.glob("*.whl")):
                return False
        version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
        metadata = site / f"denoiselab-{version}.dist-info"  # each trial records the version
        metadata.mkdir(parents=True, exist_ok=True)
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: denoiselab\nVersion: {version}\n")
        return not self.run(*DENOISELAB, "train", f"device={self.args.device}", "tracking=none", "--dry-run")


def tests(part: Part) -> bool:
    """Only these files, since others import MLflow."""
    files = [path for path in sorted(ROOT.glob("tests/**/test_*.py")) if "cuda" in path.read_text()]
    return not part.run(sys.executable, "-m", "pytest", "--cuda", "-v", "--tb=short", "tests/engine", *files)


def core(part: Part) -> bool:
    args = part.args
    for bundle in args.merge:
        part.run(*DENOISELAB, "merge", bundle)
    spare = part.seconds_left() / 20  # for the export, and as much again for saving and the report
    launch = [
        f"budget={max(1, part.seconds_left() - 2 * spare):.0f}s",
        f"device={args.device}",
        "tracking=none",
    ]
    status = part.run(*DENOISELAB, "sweep", args.sweep, *launch, *args.set, spare=spare)
    logs = sorted(args.work.glob("runs/jobs/logs/*.log"))
    (args.out / "cohorts.log").write_bytes(b"".join(path.read_bytes() for path in logs))
    exported = not part.run(*DENOISELAB, "export", "--out", args.out / "core.zip")
    return exported and status in (0, os.EX_TEMPFAIL)


def bench(part: Part) -> bool:
    """The log has each row as soon as it is measured, and the page each finished table."""
    status = part.run(sys.executable, "benchmarks/bench.py", *part.args.sections)
    shutil.copy(ROOT / "docs" / "speed.md", part.args.out)
    return not status


PARTS = {"tests": tests, "core": core, "bench": bench}


def main() -> int:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="+", choices=["wheels", *PARTS])
    add("--wheels", type=path, help="the folder of wheels; leave it out where all packages are installed")
    add("--data", type=path, default=os.environ.get("DENOISELAB_DATA"), help="as for DENOISELAB_DATA")
    add("--out", type=path, help="the folder to bring back")
    add("--work", type=path, default=Path.home() / ".cache" / "denoiselab-gpu-run", help="scratch")
    add("--minutes", type=float, default=9.5, help="for each part")
    add("--merge", type=path, nargs="+", default=[], metavar="BUNDLE", help="trials not to train again")
    add("--set", nargs="+", default=[], metavar="OVERRIDE", help="such as data.source=rebuilt")
    add("--sweep", default="core")
    add("--sections", nargs="+", default=["paper"], help="of the benchmark")
    add("--device", default="cuda", help="cpu rehearses the run")
    add("--python", default="3.12", help="for `wheels`: the GPU machine's version")
    add("--platform", default="manylinux2014_x86_64", help="for `wheels`: the GPU machine's platform")
    args = parser.parse_args()
    if "wheels" in args.parts:
        if not args.wheels or len(args.parts) > 1:
            parser.error("`wheels` runs alone, and needs --wheels")
        fetch_wheels(args)
        return 0
    if not args.out:
        parser.error("name the folder for the results with --out")
    args.out.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in args.parts:
        part = Part(name, args)
        passed = part.prepare() and PARTS[name](part)
        failed |= not passed
        print(*part.log.read_text(errors="replace").splitlines()[-25:], sep="\n")
        print(f"{name}: {'done' if passed else 'FAILED'}. Log: {part.log}\n", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
