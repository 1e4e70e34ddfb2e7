"""The set-up that scripts/test and scripts/demo share. It needs the standard library alone."""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
LINUX = sys.platform == "linux"
PIP_INSTALL = ("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
TESTED_TORCH = "torch==2.13.0"

# What Qt and OpenGL load on Linux, and the Debian or Ubuntu package that holds it.
VIEWER_LIBRARIES = {
    "libdbus-1.so.3": "libdbus-1-3",
    "libEGL.so.1": "libegl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
SOFTWARE_OPENGL = {"libGLX_mesa.so.0": "libglx-mesa0"}


def prepare(extras=(), *, virtual_display=False):
    """Install the project with these extras in .venv, and the system packages that they need."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"This is Python {sys.version.split()[0]}. Use 3.11 or later: python3.11 {sys.argv[0]}")
    if LINUX:
        _install_system_packages(_missing("gui" in extras, virtual_display))
    if not shutil.which("python", path=PROGRAMS):
        venv.create(VENV, symlinks=os.name != "nt")
    if not shutil.which("uv", path=PROGRAMS):
        require("python", "-m", "ensurepip")
        require(*PIP_INSTALL, "uv")
    print(f"Installing the project in {VENV}", flush=True)
    if "train" in extras:  # uv ignores pip's configuration, which may offer the CPU build: 3 GB less than CUDA's
        require(*PIP_INSTALL, "--no-deps", "--no-compile", TESTED_TORCH)
    project = f".[{','.join(extras)}]" if extras else "."
    require("uv", "pip", "install", "--quiet", "--python", VENV, "--editable", project)


def run(program, *arguments, folder=ROOT):
    """Run one of the environment's programs, as if the environment were active, and return its status."""
    variables = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(VENV)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # uv compiles nothing, so every start would do it again
    try:
        return subprocess.call([shutil.which(program, path=PROGRAMS), *arguments], cwd=folder, env=variables)
    except KeyboardInterrupt:
        sys.exit(130)


def require(program, *arguments):
    if status := run(program, *arguments):
        sys.exit(status)


def _missing(viewer, virtual_display):
    """Each thing that the system lacks, with its package."""
    libraries = (VIEWER_LIBRARIES if viewer else {}) | (SOFTWARE_OPENGL if virtual_display else {})
    missing = {library: package for library, package in libraries.items() if not _loads(library)}
    if virtual_display and not shutil.which("Xvfb"):
        missing["Xvfb"] = "xvfb"
    if not importlib.util.find_spec("ensurepip"):  # Debian packages it apart from Python
        missing["Python's ensurepip"] = f"python3.{sys.version_info.minor}-venv"
    return missing


def _loads(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _install_system_packages(missing):
    if not missing:
        return
    packages = list(missing.values())
    sudo = [] if os.geteuid() == 0 else ["sudo"] if sys.stdin.isatty() else ["sudo", "--non-interactive"]
    if all(map(shutil.which, ["apt-get", *sudo[:1]])):
        print("Installing system packages:", *packages, flush=True)
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--yes"]
        subprocess.call([*apt, "update"])
        if not subprocess.call([*apt, "install", "--no-install-recommends", *packages], stdout=subprocess.DEVNULL):
            return
    sys.exit(
        f"This system lacks {', '.join(missing)}. Install them and run this again.\n"
        f"On Debian or Ubuntu: sudo apt-get install {' '.join(packages)}"
    )
