"""Run the benchmarks, each in a process of its own. docs/performance.md has their figures."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version

SPEED = ("start_up", "graph", "placement", "quantization", "emulator", "data", "monitor", "link")
USUAL = {name: [name] for name in (*SPEED, "scale")}
ON_REAL_MODELS = (
    "accuracy",
    "cortex_m4",
    "features",
    "media",
    "networks",
    "tflite",
    "training",
    "vision",
)
LONG = {name: [name] for name in ON_REAL_MODELS} | {"endurance": ["monitor", "600"]}
PACKAGES = ("onnxruntime", "numpy", "PySide6_Essentials")
NEED_THE_CORPUS = {"quantization", "emulator", *ON_REAL_MODELS}


def succeeds(name):
    print(f"\n## {name}\n", flush=True)
    if name in NEED_THE_CORPUS and "NPU_WORKBENCH_CORPUS" not in os.environ:
        print("Skipped: NPU_WORKBENCH_CORPUS is not set. See docs/verification.md.")
        return True
    module, *arguments = (USUAL | LONG)[name]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {
            "NPU_WORKBENCH_HOME": f"{home}/home",
            "NPU_WORKBENCH_CACHE": f"{home}/cache",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        if "DISPLAY" not in environment:
            environment.setdefault("QT_QPA_PLATFORM", "offscreen")
        command = [sys.executable, "-m", f"tests.benchmarks.{module}", *arguments]
        return subprocess.run(command, env=environment, check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    known = f"by default {', '.join(USUAL)}; the long ones are {', '.join(LONG)}"
    parser.add_argument("names", nargs="*", metavar="NAME", help=known)
    parser.add_argument("--all", action="store_true", help="the long ones too")
    arguments = parser.parse_args()
    names = arguments.names or [*USUAL, *(LONG if arguments.all else ())]
    if unknown := set(names) - USUAL.keys() - LONG.keys():
        parser.error(f"there is no benchmark {min(unknown)}: {known}")

    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"{os.cpu_count()} cores of {platform.machine()}, load {os.getloadavg()[0]:.1f}")
    print(f"Python {platform.python_version()}, {packages}")
    start = time.monotonic()
    failed = [name for name in names if not succeeds(name)]
    print(f"\n{(time.monotonic() - start) / 60:.1f} minutes in all")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
