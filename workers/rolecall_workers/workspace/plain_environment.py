"""The first Python on the PATH runs this, in the sandbox, for a job that has no setup.

It makes an environment in the folder that the argument names. That finds the project's own packages
first, and then those that this Python has, unless it is the one that Rolecall is installed in.
"""

import site
import sys
import venv
from pathlib import Path

environment, project = Path(sys.argv[1]), Path.cwd()
venv.create(environment, symlinks=True, clear=True)
lines = [str(project / "src"), str(project)]
own = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
# An editable Rolecall cannot be imported here, as the sandbox hides its source. Its record is always there.
if not any(record for folder in own for record in Path(folder).glob("rolecall-*.dist-info")):
    lines += [f"import site; site.addsitedir({folder!r})" for folder in own]
packages = next(environment.glob("lib/*/site-packages"))
(packages / "project.pth").write_text("\n".join(lines) + "\n", "utf-8")
