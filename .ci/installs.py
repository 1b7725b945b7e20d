"""Install gpumdr in each way that users do, and run a scan with each install from another folder."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SHOW_KERNELS = "from gpumdr.backends.cuda import sources; print(sources.FOLDER / 'screen.cu')"
ON_A_CLUSTER = """
import distributed, gpumdr
local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
    assert gpumdr.scan("study", scheduler=cluster.scheduler_address).models["verdict"][0] == "significant"
"""


def call(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done


def scan_example(gpumdr, python, installed, **settings):
    kernel = Path(call(python, "-c", SHOW_KERNELS, **settings).stdout.strip())
    assert kernel.is_relative_to(installed) and kernel.is_file(), kernel
    call(*gpumdr, "simulate", "--out=study", "--snps=50", "--model=xor", **settings)
    done = call(*gpumdr, "scan", "study", "--out=result", **settings)
    assert "1 significant" in done.stdout and "\x1b" not in done.stdout + done.stderr, done


def git_url(folder):
    """It builds a wheel from the tracked files alone."""
    target, work = folder / "installed", folder / "work"
    work.mkdir(parents=True)
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, f"git+{PROJECT.as_uri()}")
    environment = os.environ | {"PYTHONPATH": str(target)}
    scan_example([target / "bin" / "gpumdr"], sys.executable, target, cwd=work, env=environment)


def lowest_versions(folder):
    """Every declared lower bound at once, with each library put to work."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [
        each for name in ("vcf", "bgen", "dask") for each in project["optional-dependencies"][name]
    ]
    python, gpumdr = folder / "bin" / "python", [folder / "bin" / "gpumdr"]
    call(sys.executable, "-m", "venv", folder)
    call(python, "-m", "pip", "install", "--no-compile", PROJECT, *(each.replace(">=", "==") for each in declared))
    settings = {"cwd": folder, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    call(*gpumdr, "scan", "--help", **settings)
    scan_example(gpumdr, python, folder, **settings)
    call(*gpumdr, "report", "result", "--figures=pdf", **settings)
    call("plink2", "--bfile", "study", "--export", "vcf", "--make-pgen", "--out", "other", **settings)
    for source in ("other.vcf", "other.pgen"):
        call(*gpumdr, "scan", source, "--pheno=study.pheno", "--out=again", "--force", **settings)
    call(python, "-c", ON_A_CLUSTER, **settings)


def image(folder):
    """Replay the Dockerfile without a container engine, with /opt moved into the folder."""
    steps = (PROJECT / "Dockerfile").read_text().replace("/opt/", f"{folder}/opt/").splitlines()
    work, temporary = folder / "data", folder / "tmp"
    environment = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent", "TMPDIR": str(temporary)}
    settings = {"cwd": work, "env": environment}
    for word, _, rest in (step.partition(" ") for step in steps):
        if word == "COPY":
            *sources, target = rest.split()
            Path(target).mkdir(parents=True, exist_ok=True)
            for source in (PROJECT / name for name in sources):
                if source.is_dir():
                    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
                else:
                    shutil.copy(source, target)
        elif word == "RUN":
            call("sh", "-c", rest, env=os.environ | {"PATH": environment["PATH"]})
        elif word == "ENV":
            name, _, value = rest.partition("=")
            environment[name] = value.replace("$PATH", environment["PATH"])
        elif word == "USER" and os.geteuid() == 0:
            settings |= dict(zip(("user", "group"), map(int, rest.split(":")), strict=True)) | {"extra_groups": []}
        elif word == "ENTRYPOINT":
            entry_point = json.loads(rest)
    for writable in (work, temporary):
        writable.mkdir()
        writable.chmod(0o1777)
    call("chmod", "-R", "a+rX,a-w", folder / "opt")
    scan_example(entry_point, "python", folder / "opt", **settings)
    assert any(temporary.rglob("*.nbc")), "a read-only install must still cache its compiled code"
    call(*entry_point, "report", "result", **settings)


def main():
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        os.chmod(scratch, 0o755)
        checks = {
            check.__name__: pool.submit(check, Path(scratch, check.__name__))
            for check in (image, lowest_versions, git_url)
        }
        for name, outcome in checks.items():
            outcome.result()
            print(f"Install check {name}: ok")


if __name__ == "__main__":
    main()
