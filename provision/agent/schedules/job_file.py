"""The job as one zip file that Python runs: the agent's source, the rendered tasks, and a few lines to start them."""

import io
import json
import zipfile
import zlib

_JOB = "provision.agent.job.runner"
_ABOUT_JOB = "A job of `provision schedule`. It needs Python 3.6, and schedule.json beside it."
_MAIN = """\
# %s
import json, os, sys, zlib

code, plan = (__loader__.get_data(os.path.join(__loader__.archive, name)) for name in ("code.json", "plan"))
loader = {"__name__": "loader"}
exec(json.loads(code.decode())["provision.agent.system.memory_importer"], loader)
importer = loader["MemoryImporter"]()
importer.add(zlib.compress(code, 0))
sys.meta_path.insert(0, importer)
from %s import main

sys.exit(main(sys.argv, plan, importer.add))
"""


def job_file(code: bytes, plan: bytes, entry: str = _JOB, about: str = _ABOUT_JOB) -> bytes:
    """Repacked here, and without dates, so that the same job has the same bytes whichever controller sent it."""
    sources = json.dumps(json.loads(zlib.decompress(code).decode("utf-8")), sort_keys=True)
    packed, main = io.BytesIO(), _MAIN % (about, entry)
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in (("__main__.py", main.encode()), ("code.json", sources.encode()), ("plan", plan)):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
