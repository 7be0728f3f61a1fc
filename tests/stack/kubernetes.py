"""A kube-apiserver and its etcd on loopback. No node exists, so pods are admitted but never run."""

import json
import secrets
import signal
import subprocess
from pathlib import Path

from stack.host import Daemon, free_port, install


class Kubernetes:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = install("kubernetes")
        self.kubeconfig = self.folder / "kubeconfig"
        self._token = secrets.token_hex(16)
        self._port = free_port()
        self._daemons = []

    def _spawn(self, name, **flags):
        (self.folder / name).mkdir(parents=True)
        daemon = Daemon(self.folder / name)
        daemon.start([self.bin / name, *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())])
        self._daemons.append(daemon)
        return daemon

    def start(self):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            data_dir=self.folder / "data",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        key, tokens = self.folder / "accounts.key", self.folder / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        server = self._spawn(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self._port,
            cert_dir=self.folder / "certificates",
            token_auth_file=tokens,
            service_account_issuer="test",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.96.0.0/24",
            disable_admission_plugins="ServiceAccount",
            feature_gates="MutatingAdmissionPolicy=true",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
        )
        self._write_kubeconfig()
        server.wait_for(lambda: self.kubectl("get", "--raw=/readyz", check=False).returncode == 0)
        return self

    def _write_kubeconfig(self):
        authority = f"{self.folder}/certificates/apiserver.crt"
        cluster = {"server": f"https://127.0.0.1:{self._port}", "certificate-authority": authority}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def stop(self):
        for daemon in reversed(self._daemons):
            daemon.stop(signal.SIGKILL)

    def kubectl(self, *arguments, input=None, check=True):
        connection = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache"]
        command = [self.bin / "kubectl", *connection, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def json(self, *arguments, input=None):
        return json.loads(self.kubectl(*arguments, "--output=json", input=input).stdout)
