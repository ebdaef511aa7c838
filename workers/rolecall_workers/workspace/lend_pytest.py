"""The Python of a project's new environment runs this, in the sandbox.

Where the environment has no pytest, it is lent the worker's: the arguments are its packages. Nothing
else is lent, or a change could lean on a package that the project does not have.
"""

import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

if not Path(sys.prefix, "bin/pytest").exists():
    lent = Path(sys.prefix, "lent")
    lent.mkdir(exist_ok=True)
    for package in map(Path, sys.argv[1:]):
        if not find_spec(package.stem):
            # pytest reads its own record for the heading of a run.
            for part in (package, *package.parent.glob(f"{package.stem}-*.dist-info")):
                (lent / part.name).symlink_to(part)
    # These files are read in the order of their names, so a project that is one of the packages wins.
    Path(sysconfig.get_path("purelib"), "zz-lent.pth").write_bytes(bytes(lent) + b"\n")
    for program in (Path(sys.prefix, "bin", name) for name in ("pytest", "py.test")):
        program.write_text(f"#!{sys.executable}\nimport pytest\n\nraise SystemExit(pytest.main())\n")
        program.chmod(0o755)
