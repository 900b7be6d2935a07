"""deploy/kubernetes.yaml against a real API server, its controllers and the Dask operator."""

import json

import pytest
import yaml

from tests.faults.processes import wait_for
from tests.system.dask_hosts import (
    assert_certificate_required,
    assert_hardware_page_is_off,
    fetch,
    open_ports,
)
from tests.system.kubernetes_node import PORT as KUBELET_PORT
from tests.system.lab import PROJECT, require

pytestmark = pytest.mark.system

KUBECONFIG = """
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin, namespace: forests}}]
clusters: [{name: lab, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: lab-token}}]
"""
WAIT_UNTIL_READY = """
import httpx, time
client = httpx.Client(verify=False, timeout=60, headers={"Authorization": "Bearer lab-token"})
while not client.get("https://127.0.0.1:6443/readyz").is_success:
    time.sleep(0.5)
"""
# The namespace refuses any pod that Kubernetes' strictest standard would.
SET_UP = """
import importlib.resources, kr8s, yaml
from kr8s.objects import CustomResourceDefinition, Namespace
labels = {"pod-security.kubernetes.io/enforce": "restricted"}
Namespace({"metadata": {"name": "forests", "labels": labels}}).create()
helm = importlib.resources.files("dask_kubernetes") / "operator/deployment/helm"
for file in (helm / "dask-kubernetes-operator/crds").iterdir():
    CustomResourceDefinition(yaml.load(file.read_text(), yaml.CSafeLoader)).create()
"""
LEFT = """
import json, kr8s
print(json.dumps([o.name for kind in ("daskclusters", "secrets") for o in kr8s.get(kind)]))
"""


@pytest.fixture
def host(lab):
    require("etcd", "kube-apiserver", "kube-controller-manager", "kopf")
    host = lab.driver
    (lab.folder / "kubeconfig").write_text(KUBECONFIG)
    (lab.folder / "tokens").write_text("lab-token,admin,1,system:masters\n")
    settings = yaml.safe_load((PROJECT / "deploy/kubernetes.yaml").read_text())
    (lab.folder / "k8s.yaml").write_text(yaml.safe_dump(settings | {"workers": 2, "threads": 1}))
    host.env["KUBECONFIG"] = str(lab.folder / "kubeconfig")
    host.run("python", "-m", "bagwood", "certs", "accounts")
    host.wait_for_port(host.start("etcd", "--data-dir=/run/etcd"), 2379)
    server = host.start(
        *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=api"),
        *("--bind-address=127.0.0.1", f"--advertise-address={host.address}"),
        *("--token-auth-file=tokens", "--service-cluster-ip-range=10.77.1.0/24"),
        *("--service-account-issuer=lab", "--service-account-key-file=accounts/client.pem"),
        "--service-account-signing-key-file=accounts/client.key",
    )
    host.wait_for_port(server, 6443)
    host.run("python", "-c", WAIT_UNTIL_READY)
    return host


def test_the_operator_runs_our_pods_and_they_give_the_same_votes(lab, host, training):
    assert "Dask operator" in training.start(host, "--cluster", "k8s.yaml").failure()

    host.run("python", "-c", SET_UP)
    host.start(
        *("kube-controller-manager", "--kubeconfig=kubeconfig", "--leader-elect=false"),
        *("--secure-port=0", "--controllers=deployment,replicaset,serviceaccount,garbagecollector"),
    )
    ours = {str(KUBELET_PORT)} | open_ports(host)
    host.start("python", "-m", "tests.system.kubernetes_node", host.address)
    operator = ("run", "-m", "dask_kubernetes.operator.controller", "-A", "--standalone")
    host.start("kopf", *operator).wait_for_text("Initial authentication has finished")

    driver = training.start(host, "--cluster", "k8s.yaml", "--keep-dashboard")
    driver.wait_for_text("stays up")
    assert_certificate_required(host, host, but=ours)
    (page,) = [line.split()[1] for line in driver.text.splitlines() if line.startswith("Progress")]
    assert "finished" in fetch(host, f"{page}.json")
    assert_hardware_page_is_off(host, page.removesuffix("/bagwood"))
    assert len(json.loads(host.run("python", "-c", LEFT))) == 2

    driver.interrupt()
    training.check(driver, lab.folder / "run")
    assert json.loads(host.run("python", "-c", LEFT)) == []
    wait_for(lambda: not open_ports(host, but=ours))
