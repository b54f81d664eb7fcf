"""A throwaway project with the default inventory."""

import shutil
import subprocess

from provision.inventory.load import load_inventory
from provision.sandbox.sandbox import Sandbox
from provision.transport.endpoint import Endpoint
from tests.support.project import CHECKOUT, Project

ALPHA, ML01, ML02 = "new_user@alpha", "new_user@ml01", "new_user@ml02"


class Sandboxed(Project):
    def __init__(self, folder):
        super().__init__(folder)
        shutil.copytree(CHECKOUT / "inventory", self.folder / "inventory", dirs_exist_ok=True)
        self.sandbox = self.folder / ".sandbox"
        self.alpha = self.sandbox / "alpha/home/ual42"
        self.ml01, self.ml02 = (self.sandbox / "lab/home" / machine / "nuser" for machine in ("ml01", "ml02"))
        self.shared = self.sandbox / "lab/nfs/nuser"

    def lay_out(self):
        sandbox = Sandbox(load_inventory([str(self.folder / "inventory")]))
        sandbox.route(Endpoint(ALPHA, ("alpha1",), "alpha", "local", "ual42"))
        for machine in ("ml01", "ml02"):
            sandbox.route(Endpoint(f"new_user@{machine}", (machine,), "lab", "local", "nuser"))
        return self

    def login(self, target, command, flags="-c"):
        argv = [self.sandbox / "login" / target, flags, command]
        return subprocess.check_output(argv, text=True, stdin=subprocess.DEVNULL, start_new_session=True)
