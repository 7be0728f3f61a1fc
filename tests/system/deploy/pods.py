"""Does for an admitted pod's sidecar what a kubelet would, in a sandbox without a container engine."""

import base64
import urllib.request
from pathlib import Path

from harness import free_port
from system.deploy import sandbox


def sidecar_of(pod):
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    [found] = [container for container in containers if container["name"] == "aftercommit"]
    return found


class Pod:
    """Runs with the arguments, variables, user and volumes of the pod."""

    def __init__(self, lab, cluster, pod):
        self._container = sidecar_of(pod)
        self._folder = lab.sockets / pod["metadata"]["namespace"] / pod["metadata"]["name"]
        for volume in pod["spec"]["volumes"]:
            self._fill(cluster, pod["metadata"]["namespace"], volume)
        self._env = {entry["name"]: entry["value"] for entry in self._container["env"]}
        # A real pod has a network of its own; here the probes' port moves to a free one on loopback.
        probe = self._container["startupProbe"]["httpGet"]
        assert self._env["AFTERCOMMIT_ADMIN_LISTEN"] == f"0.0.0.0:{probe['port']}"
        self._env["AFTERCOMMIT_ADMIN_LISTEN"] = f"127.0.0.1:{free_port()}"
        self._probe = f"http://{self._env['AFTERCOMMIT_ADMIN_LISTEN']}{probe['path']}"
        self.process = self._start(lab, pod["metadata"]["name"])
        self.process.wait_for(self._started, what="the startup probe")

    def _fill(self, cluster, namespace, volume):
        folder = self._folder / volume["name"]
        folder.mkdir(parents=True)
        if "configMap" in volume:
            data = cluster.json("get", "-n", namespace, "configmap", volume["configMap"]["name"])["data"]
            for name, text in data.items():
                (folder / name).write_text(text)
        if "secret" in volume:
            data = cluster.json("get", "-n", namespace, "secret", volume["secret"]["secretName"])["data"]
            for name, encoded in data.items():
                (folder / name).write_bytes(base64.b64decode(encoded))

    def _start(self, lab, name):
        security = self._container["securityContext"]
        assert security["readOnlyRootFilesystem"]
        assert security["capabilities"] == {"drop": ["ALL"]}
        user = f"{security['runAsUser']}:{security['runAsGroup']}"
        mounts = [
            (self._folder / mount["name"], mount["mountPath"], mount.get("readOnly"))
            for mount in self._container["volumeMounts"]
        ]
        return sandbox.start(lab, self._container["args"], user, self._env, mounts, name)

    def _started(self):
        try:
            with urllib.request.urlopen(self._probe, timeout=5):
                return True
        except OSError:
            return False

    def socket_of(self, container):
        """The sidecar's socket, found only by the container's own variable and mounts."""
        [path] = [Path(entry["value"]) for entry in container["env"] if entry["name"] == "AFTERCOMMIT_SOCKET"]
        [mount] = [mount for mount in container["volumeMounts"] if Path(mount["mountPath"]) == path.parent]
        return self._folder / mount["name"] / path.name

    def stop(self):
        return sandbox.stop(self.process)
