"""`gpumdr doctor`."""

import platform
from importlib.util import find_spec

from gpumdr.cli.common import stdout
from gpumdr.errors import BackendError
from gpumdr.version import __version__

_EXTRAS = {"vcf": ("cyvcf2", "VCF and BCF input"), "dask": ("distributed", "--scheduler")}


def doctor() -> None:
    """Say which backends work here, and the fix for each that does not."""
    from gpumdr.backends import NAMES
    from gpumdr.backends.checkup import check_backend
    from gpumdr.resources import MIB, available_cores, available_memory

    lines = [
        f"gpumdr {__version__}, Python {platform.python_version()}, {platform.machine()}",
        f"Cores: {available_cores()}. Memory: {available_memory() // MIB:,} MiB.",
    ]
    working = []
    for name in NAMES:
        try:
            lines.append(f"{name}: works. {check_backend(name)}".strip())
            working.append(name)
        except BackendError as error:
            lines.append(f"{name}: not available. {error}")
    for extra, (module, use) in _EXTRAS.items():
        missing = f'not installed. In the gpumdr folder, run: pip install ".[{extra}]"'
        lines.append(f"{use}: {'installed.' if find_spec(module) else missing}")
    small_scans = f", or {working[1]} for a scan of a few seconds" if working[0] == "cuda" else ""
    lines.append(f"--backend auto uses {working[0]}{small_scans}.")
    stdout.print("\n".join(lines), soft_wrap=True)
