# SPDX-License-Identifier: GPL-2.0
"""Takes commands out of the manual's pages."""
import re

from lib.xcap import ROOT

EXAMPLES = ROOT / "Documentation/examples"


def scripts(page):
    """Its ```sh blocks."""
    return re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text())


def prompted(page):
    """What follows a prompt in its ```console blocks."""
    return re.findall(r"(?m)^\$ (.*)", page.read_text())
