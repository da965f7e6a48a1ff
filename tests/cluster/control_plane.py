"""Starts etcd and the API server and, on request, the controllers and the scheduler."""

import json
import signal
import subprocess
import uuid
from contextlib import contextmanager, suppress
from functools import partial

import urllib3
import yaml

from tests.cluster.admin import POLICIES_ARE_BETA, POLICY_API, Admin, ApiError
from tests.cluster.objects import KINDS
from tests.tools import installed_programs
from tests.waiting import free_port, wait_for

CONTROLLERS = (
    "daemonset,deployment,replicaset,statefulset,replicationcontroller,garbagecollector,"
    "horizontalpodautoscaling,clusterrole-aggregation,resourcequota,persistentvolume-binder,ephemeral-volume,"
    "job,cronjob,ttl-after-finished"
)
# Users with no permissions until a test grants some.
SPARE_USERS = [f"user-{number}" for number in range(40)]
_CLUSTER_SCOPED = (
    "nodes",
    "persistentvolumes",
    "storageclasses",
    "customresourcedefinitions",
    "certificatesigningrequests",
    "validatingadmissionpolicybindings",
    "validatingadmissionpolicies",
)
_BETA_POLICIES = ("--feature-gates=ValidatingAdmissionPolicy=true", f"--runtime-config={POLICY_API}=true")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "Metadata", "users": SPARE_USERS, "omitStages": ["ResponseStarted", "ResponseComplete"]}
    ],
}


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.authority = folder / "certs" / "apiserver.crt"
        self.tokens = {user: uuid.uuid4().hex for user in ("admin", *SPARE_USERS)}
        self.admin = Admin(self.server, self.tokens["admin"], self.authority)
        self.kubeconfig = self.write_kubeconfig(folder / "admin.yaml")
        self._programs = installed_programs()
        self._processes = {}
        self._namespaces = []
        self._spare_users = iter(SPARE_USERS)
        self._etcd = f"http://127.0.0.1:{free_port()}"

    def __enter__(self):
        try:
            self._start_etcd()
            self._write_credentials()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self.kill(name)

    def new_user(self):
        return next(self._spare_users)

    def new_namespace(self, name):
        self._namespaces.append(name)
        self.admin.create("namespaces", {"metadata": {"name": name}})
        return name

    def empty(self):
        """Removes what a test made. Its namespaces stay: no controller here would finish deleting them."""
        admin = self.admin
        # Removing a definition can leave its objects in etcd, to come back with the next one of that name.
        custom = []
        for definition in admin.items("customresourcedefinitions"):
            if definition["spec"]["scope"] == "Namespaced":
                custom.append(definition["metadata"]["name"])
            else:
                with suppress(ApiError):
                    admin.delete(definition["metadata"]["name"])
        while self._namespaces:
            namespace = self._namespaces.pop()
            for resource in custom:
                with suppress(ApiError):
                    admin.delete(resource, namespace)
            for resource in (
                "horizontalpodautoscalers",
                *KINDS,
                "cronjobs",
                "jobs",
                "controllerrevisions",
                "events",
            ):
                admin.delete(resource, namespace, propagationPolicy="Background")
            for resource in ("pods", "persistentvolumeclaims", "configmaps"):
                wait_for(partial(self._remove_all, resource, namespace))
        for resource in _CLUSTER_SCOPED:
            wait_for(partial(self._remove_all, resource))

    def _remove_all(self, resource, namespace=None):
        items = self.admin.items(resource, namespace)
        for item in items:
            if item["metadata"].get("finalizers") and resource != "customresourcedefinitions":
                with suppress(ApiError):
                    self.admin.patch(
                        resource, namespace, item["metadata"]["name"], {"metadata": {"finalizers": None}}
                    )
        with suppress(ApiError):
            self.admin.delete(resource, namespace, gracePeriodSeconds=0)
        return not items

    def requests_of(self, user):
        """From the API server's own audit log."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["user"]["username"] == user]

    def write_kubeconfig(
        self, path, user="admin", context="test", namespace=None, credentials=None, **cluster
    ):
        cluster = {"server": self.server, "certificate-authority": str(self.authority)} | cluster
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "contexts": [{"name": context, "context": {"cluster": "c", "user": "u", "namespace": namespace}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": credentials or {"token": self.tokens[user]}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def start_api_server(self):
        key = self.folder / "service-account.key"
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.authority.parent}",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            f"--audit-policy-file={self.folder / 'audit.yaml'}",
            f"--audit-log-path={self.folder / 'audit.log'}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            f"--client-ca-file={self.folder / 'client.crt'}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *(_BETA_POLICIES if POLICIES_ARE_BETA else ()),
        )
        wait_for(self._is_ready, "the API server", timeout=90)

    def start_controllers(self, controllers=CONTROLLERS, *options):
        """`options` are for the controller manager."""
        shared = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        unthrottled = ("--kube-api-qps=500", "--kube-api-burst=500")
        self._start(
            "kube-controller-manager",
            *shared,
            *unthrottled,
            f"--controllers={controllers}",
            "--horizontal-pod-autoscaler-sync-period=1s",
            *options,
        )
        self._start("kube-scheduler", *shared, *unthrottled)

    @contextmanager
    def controllers_paused(self):
        process = self._processes["kube-controller-manager"]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                [self._programs / name, *arguments], stdout=log, stderr=log
            )

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )

    def _write_credentials(self):
        lines = (
            f"{token},{user},{user}" + (",system:masters" if user == "admin" else "")
            for user, token in self.tokens.items()
        )
        (self.folder / "tokens.csv").write_text("\n".join(lines))
        (self.folder / "audit.yaml").write_text(yaml.safe_dump(_AUDIT_POLICY))
        for command in (
            "genrsa -out service-account.key 2048",
            # Self-signed, so it is both an administrator's certificate and the authority for it.
            "req -x509 -newkey rsa -nodes -keyout client.key -out client.crt -subj /O=system:masters/CN=me",
        ):
            subprocess.run(
                [self._programs / "openssl", *command.split()],
                cwd=self.folder,
                check=True,
                capture_output=True,
            )

    def _is_ready(self):
        log = self.folder / "kube-apiserver.log"
        assert self._processes["kube-apiserver"].poll() is None, log.read_text()[-2000:]
        try:
            ready = self.admin.pool.request(
                "GET", f"{self.server}/readyz", headers=self.admin.headers, timeout=5
            )
            return ready.status == 200 and self.admin.get("namespaces", None, "kube-system")
        except (urllib3.exceptions.HTTPError, ApiError):
            return False
