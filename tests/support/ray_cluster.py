"""Runs a suite on a real Ray cluster of two nodes, and kills one. Start it under `unshare -n`.

Ray looks for an outside address when it starts, so this refuses to run where there is more than loopback.
"""

import fcntl
import json
import socket
import struct
import sys
from pathlib import Path

import psutil

from support.project import Project, wait_until

assert not [name for name, state in psutil.net_if_stats().items() if name != "lo" and state.isup]
SET_FLAGS, UP_AND_LOOPBACK = 0x8914, 0x9
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sh22x", b"lo", UP_AND_LOOPBACK))

from ray.cluster_utils import Cluster  # noqa: E402

project, cluster = Project(Path(sys.argv[1])), Cluster()
small = {"num_cpus": 1, "object_store_memory": 10**8}
# By default Ray takes 15 seconds to notice a dead node. A slow one still has its full time to answer.
watchful = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
try:
    cluster.add_node(include_dashboard=False, _system_config=watchful, **small)
    second = cluster.add_node(**small)
    hold = project.write("hold", "")
    process = project.spawn("run", "suite.yaml", "--ray", cluster.address, "--json", stderr=None)
    wait_until(lambda: len(project.calls()) == 2 or process.poll() is not None, 120)
    cluster.remove_node(second, allow_graceful=False)
    hold.unlink()
    first = json.loads(process.communicate(timeout=120)[0])
    calls = project.calls()
    resumed = project.process("resume", "latest", "--replace-unknown", "--ray", cluster.address, "--json")
    replayed = project.process("run", "suite.yaml", "--replay", "latest", "--ray", cluster.address, "--json")
    project.write("outcome.json", json.dumps([first, calls, json.loads(resumed.out), json.loads(replayed.out)]))
finally:
    cluster.shutdown()
