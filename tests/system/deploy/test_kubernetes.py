"""The three ways into a pod, on a real API server that enforces the restricted Pod Security level."""

import http.server
import json
import shutil
import stat
import subprocess
import threading

import grpc
import pytest
import yaml
from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc
from google.protobuf import json_format

from harness import ROOT, free_port, wait_until
from harness.manual import block
from stack.kubernetes import Kubernetes
from system.deploy.pods import Pod, sidecar_of

MANIFESTS = ROOT / "deploy/kubernetes"
SERVICE = """
apiVersion: batch/v1
kind: Job
metadata: {name: service, labels: {aftercommit/component: "true"}}
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - {name: migrate, image: service, securityContext: &restricted {
            runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]},
            seccompProfile: {type: RuntimeDefault}}}
      containers:
        - {name: service, image: service, securityContext: *restricted, env: [{name: OWN, value: kept}]}
        - {name: other, image: service, securityContext: *restricted}
"""
PARENT_CHART = """
{{- $aftercommit := .Subcharts.aftercommit }}
apiVersion: v1
kind: Pod
metadata:
  labels: {{- include "aftercommit.labels" $aftercommit | nindent 4 }}
  name: service
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  initContainers: {{- include "aftercommit.sidecar" $aftercommit | nindent 4 }}
  containers:
    - name: service
      image: service
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      env: {{- include "aftercommit.env" $aftercommit | nindent 8 }}
      volumeMounts: {{- include "aftercommit.volumeMounts" $aftercommit | nindent 8 }}
  volumes: {{- include "aftercommit.volumes" $aftercommit | nindent 4 }}
"""


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        cluster.kubectl("create", "namespace", name)
        cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")

    def tool(self, name, *arguments):
        return subprocess.check_output([self.cluster.bin / name, *arguments], text=True)

    def create(self, *arguments, input=None):
        return self.cluster.json("create", "-n", self.name, *arguments, input=input)

    def apply(self, manifests):
        self.cluster.kubectl("apply", "-n", self.name, "--validate=strict", "-f-", input=manifests)

    def secret(self, name, files):
        self.create("secret", "generic", name, *(f"--from-literal={k}={v}" for k, v in files.items()))

    def pod_of(self, kind, name, *options):
        """Creates the pod that the workload's controller would."""
        template = self.cluster.json("get", "-n", self.name, kind, name)["spec"]["template"]
        template["metadata"]["name"] = name
        return self.create("-f-", *options, input=json.dumps({"apiVersion": "v1", "kind": "Pod", **template}))


def by_helm(space, folder):
    shutil.copytree(MANIFESTS / "chart", folder / "charts/aftercommit")
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: service, version: 1.0.0}")
    (folder / "templates").mkdir()
    (folder / "templates/pod.yaml").write_text(PARENT_CHART)
    return space.create(
        "-f-", input=space.tool("helm", "template", folder, "--set=aftercommit.name=aftercommit")
    )


def by_kustomize(space, folder):
    shutil.copytree(MANIFESTS / "component", folder / "component")
    (folder / "job.yaml").write_text(json.dumps(yaml.safe_load(SERVICE)))
    (folder / "kustomization.yaml").write_text("{resources: [job.yaml], components: [component]}")
    space.apply(space.tool("kustomize", "build", folder))
    return space.pod_of("job", "service")


def by_injection(space, _):
    job = yaml.safe_load(SERVICE)
    job["spec"]["template"]["metadata"] = {"annotations": {"aftercommit/inject": "aftercommit"}}
    space.apply(json.dumps(job))
    # The API server takes a moment to load a new policy.
    wait_until(lambda: len(space.pod_of("job", "service", "--dry-run=server")["spec"]["initContainers"]) == 2)
    return space.pod_of("job", "service")


def commit_order(socket, topic, status="created", id="42"):
    request = {
        "statements": [
            {"sql": "insert into orders values ($1, $2)", "params": [{"text": id}, {"text": status}]}
        ],
        "events": [{"topic": topic, "key": id, "type": "order.created", "json": "{}"}],
    }
    with grpc.insecure_channel(f"unix:{socket}") as channel:
        outbox_pb2_grpc.OutboxStub(channel).Commit(json_format.ParseDict(request, outbox_pb2.CommitRequest()))


def check_way_in(lab, space, way):
    db, topic = lab.database(), f"{lab.source}.{space.name}"
    db.execute("create table orders (id int primary key, status text)")
    space.secret("aftercommit", {"database-url": db.url + "\n"})
    settings = {"source": topic, "kafka": {"brokers": lab.kafka.brokers}}
    space.create("configmap", "aftercommit", f"--from-literal=aftercommit.yaml={yaml.safe_dump(settings)}")
    admitted = way(space, lab.folder / space.name)
    container = admitted["spec"]["initContainers"][0]
    assert container["restartPolicy"] == "Always"
    assert "readinessProbe" not in container
    assert admitted["metadata"]["labels"]["aftercommit/sidecar"] == "aftercommit"

    pod = Pod(lab, space.cluster, admitted)
    [socket] = {pod.socket_of(each) for each in admitted["spec"]["containers"]}
    assert socket.stat().st_mode & stat.S_IWOTH, "the service runs as another user"
    commit_order(socket, topic)
    assert pod.stop() == 0, "a finished Job's sidecar publishes and exits"
    assert [record.key for record in lab.kafka.read(topic)] == [b"42"]
    return container


def check_standalone_relay(lab, space):
    db, topic = lab.database(), f"{lab.source}.relay"
    values = lab.folder / "values.yaml"
    settings = {"source": topic, "kafka": {"brokers": lab.kafka.brokers}, "max_event_size": 2000000}
    check = {"enabled": True, "leaveOtherPortsOpen": False}
    chosen = {
        "settings": settings,
        "relay": {"enabled": True},
        "check": check,
        "podMonitor": {"enabled": True},
    }
    values.write_text(yaml.safe_dump(chosen))
    made = yaml.safe_load_all(space.tool("helm", "template", "orders", MANIFESTS / "chart", "-f", values))
    made = {each["kind"]: each for each in made if each}
    monitor = made.pop("PodMonitor")["spec"]
    space.apply(yaml.safe_dump_all(made.values()))
    space.secret("orders-aftercommit", {"database-url": db.url})
    admitted = space.pod_of("deployment", "orders-aftercommit")
    selectors = [
        monitor["selector"]["matchLabels"],
        made["Service"]["spec"]["selector"],
        made["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"],
    ]
    assert all(each and each.items() <= admitted["metadata"]["labels"].items() for each in selectors)
    assert monitor["podMetricsEndpoints"] == [{"port": sidecar_of(admitted)["ports"][0]["name"]}]
    pod = Pod(lab, space.cluster, admitted)
    event = db.emit(topic)
    assert [record.id for record in lab.kafka.wait_for(topic)] == [event]
    pod.stop()


def start_shipping_service(lab, shipped):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            shipped.append(self.headers["ce-id"])
            self.send_response(204)
            self.end_headers()

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.defer(server.server_close)
    lab.defer(server.shutdown)
    return server.server_port


def check_example(lab, space):
    """Only names and addresses are changed, because these pods share one network and one Kafka."""
    orders, shipping, shipped = lab.database(), lab.database(), []
    orders.execute("create table orders (id int primary key, status text)")
    check, topic = f"127.0.0.1:{free_port()}", f"{lab.source}.orders"
    manifests = space.tool("kustomize", "build", MANIFESTS / "example")
    for name, local in {
        "kafka:9092": lab.kafka.brokers,
        "0.0.0.0:7465": check,
        "orders-aftercommit:7465": check,
        ":8080": f":{start_shipping_service(lab, shipped)}",
        "source: orders": f"source: {topic}",
        "source: shipping": f"source: {lab.source}.shipping",
        "[orders]": f"[{topic}]",
    }.items():
        assert name in manifests
        manifests = manifests.replace(name, local)
    space.apply(manifests)
    key, certificate = lab.folder / "tls.key", lab.folder / "tls.crt"
    names = ["-subj", "/CN=orders", "-addext", "subjectAltName=IP:127.0.0.1"]
    lab.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            key,
            "-out",
            certificate,
            *names,
        ]
    )
    token, public = {"check-token": "a-token-that-is-long-enough"}, certificate.read_text()
    space.secret(
        "orders-aftercommit",
        {"database-url": orders.url, "tls.crt": public, "tls.key": key.read_text(), **token},
    )
    space.secret("shipping-aftercommit", {"database-url": shipping.url, "ca.crt": public, **token})

    admitted = space.pod_of("deployment", "orders")
    socket = Pod(lab, space.cluster, admitted).socket_of(admitted["spec"]["containers"][0])
    lab.kafka.create_topic(topic, partitions=1)
    commit_order(socket, topic, "cancelled", id="1")
    commit_order(socket, topic, "created", id="2")
    consumer = Pod(lab, space.cluster, space.pod_of("deployment", "shipping"))
    wait_until(lambda: shipped)
    consumer.stop()
    assert shipped == [lab.kafka.wait_for(topic, 2)[1].id]


# One test, because an API server is slow to start.
@pytest.mark.timeout(600)
def test_admitted_pods_run_the_main_job(lab, desk):
    cluster = Kubernetes(lab.folder / "kubernetes")
    lab.defer(cluster.stop)
    cluster.start().kubectl("apply", "--dry-run=server", "-f", MANIFESTS / "injection/policy.yaml")
    desk.provide(cluster.bin / "helm")
    desk.places["YOUR_IMAGE"] = yaml.safe_load((MANIFESTS / "chart/values.yaml").read_text())["image"]
    home = {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(desk.folder)}
    desk.shell(block("kubernetes.md", "helm install"), env=home, cwd=ROOT)
    ways = {"helm": by_helm, "kustomize": by_kustomize, "injection": by_injection}
    containers = [check_way_in(lab, Namespace(cluster, name), way) for name, way in ways.items()]
    assert containers[0] == containers[1] == containers[2]

    plain = Namespace(cluster, "plain")
    plain.apply(SERVICE)
    assert [each["name"] for each in plain.pod_of("job", "service")["spec"]["initContainers"]] == ["migrate"]
    refused = cluster.kubectl("run", "-n", "plain", "root", "--image=service", check=False)
    assert "violates PodSecurity" in refused.stderr

    check_standalone_relay(lab, Namespace(cluster, "relay"))
    check_example(lab, Namespace(cluster, "example"))


def test_generated_manifests_match_the_chart(lab):
    lab.run([ROOT / "run", "manifests", lab.folder / "made"], timeout=280)
    made = list((lab.folder / "made").rglob("*.yaml"))
    assert made
    for path in made:
        assert path.read_text() == (MANIFESTS / path.relative_to(lab.folder / "made")).read_text()
