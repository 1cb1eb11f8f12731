"""A generator for SysAdmin: offices whose computers all depend on their office's server.

relplan generate sysadmin --generator examples/office_network.py:offices --sizes 2x3,4x5 --out DIR
"""

import numpy as np

from relplan.generators.builder import InstanceBuilder
from relplan.model.problem import Instance


def offices(
    rng: np.random.Generator, servers: int, desks: int = 3, *, ring: bool = True
) -> Instance:
    build = InstanceBuilder()
    hubs = build.objects("computer", servers, "server")
    for index, hub in enumerate(hubs):
        build.initially("running", hub)
        if index > 0 or (ring and servers > 1):
            build.non_fluent("CONNECTED", hubs[index - 1], hub)
        for desk in build.objects("computer", desks, "desk"):
            build.non_fluent("CONNECTED", hub, desk)
            build.initially("running", desk, value=rng.random() < 0.8)
    build.non_fluent("REBOOT-PROB", value=round(rng.uniform(0.02, 0.08), 3))
    return build.instance(max_actions=1, horizon=40)
