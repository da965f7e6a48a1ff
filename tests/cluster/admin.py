"""A client that may write, and shares no code with the product."""

import json
import threading
from contextlib import suppress

import urllib3

from tests.tools import VERSION

POLICIES_ARE_BETA = VERSION.startswith("1.29.")
POLICY_API = "admissionregistration.k8s.io/" + ("v1beta1" if POLICIES_ARE_BETA else "v1")
_ROOTS = {
    "/apis/apps/v1": "daemonsets deployments statefulsets replicasets controllerrevisions",
    "/apis/batch/v1": "jobs cronjobs",
    "/apis/policy/v1": "poddisruptionbudgets",
    "/apis/storage.k8s.io/v1": "storageclasses",
    "/apis/scheduling.k8s.io/v1": "priorityclasses",
    "/apis/coordination.k8s.io/v1": "leases",
    "/apis/autoscaling/v2": "horizontalpodautoscalers",
    "/apis/rbac.authorization.k8s.io/v1": "roles rolebindings clusterroles clusterrolebindings",
    "/apis/apiextensions.k8s.io/v1": "customresourcedefinitions",
    "/apis/apiregistration.k8s.io/v1": "apiservices",
    f"/apis/{POLICY_API}": "validatingadmissionpolicies validatingadmissionpolicybindings",
    "/apis/certificates.k8s.io/v1": "certificatesigningrequests",
}


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


def path_of(resource, namespace=None, name=None):
    """`resource` is a built-in plural, or `plural.group` of a custom resource."""
    plural, _, group = resource.partition(".")
    built_in = next((root for root, plurals in _ROOTS.items() if plural in plurals.split()), "/api/v1")
    parts = [
        f"/apis/{group}/v1" if group else built_in,
        namespace and f"namespaces/{namespace}",
        plural,
        name,
    ]
    return "/".join(filter(None, parts))


class Admin:
    def __init__(self, server, token, authority):
        self.server = server
        self.headers = {"Authorization": f"Bearer {token}"}
        self.pool = urllib3.PoolManager(ca_certs=str(authority), maxsize=200, retries=False)

    def request(self, method, path, body=None, content_type="application/json"):
        response = self.pool.request(
            method,
            self.server + path,
            body=None if body is None else json.dumps(body),
            headers=self.headers | {"Content-Type": content_type},
            timeout=60,
        )
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        return response.json()

    def get(self, resource, namespace=None, name=None):
        return self.request("GET", path_of(resource, namespace, name))

    def items(self, resource, namespace=None):
        return self.get(resource, namespace).get("items") or []

    def create(self, resource, body, manager="tests"):
        path = path_of(resource, body["metadata"].get("namespace"))
        return self.request("POST", f"{path}?fieldManager={manager}", body)

    def patch(self, resource, namespace, name, body, manager="tests"):
        path = f"{path_of(resource, namespace, name)}?fieldManager={manager}"
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def set_status(self, resource, namespace, name, **status):
        return self.patch(resource, namespace, f"{name}/status", {"status": status})

    def scale(self, resource, namespace, name, replicas, manager="tests"):
        return self.patch(resource, namespace, f"{name}/scale", {"spec": {"replicas": replicas}}, manager)

    def delete(self, resource, namespace=None, name=None, **options):
        return self.request("DELETE", path_of(resource, namespace, name), options or None)

    def watch(self, resource, namespace, on_event):
        """Calls back with the present objects, then with each change. Returns a function that ends it."""
        watch = _Watch(self, path_of(resource, namespace), on_event)
        threading.Thread(target=watch.run, daemon=True).start()
        return watch.end


class _Watch:
    """The server ends a watch that falls behind on a busy machine. It then goes on from where it was."""

    def __init__(self, admin, path, on_event):
        self._admin, self._path, self._on_event = admin, path, on_event
        self._known, self._is_ended = {}, False
        self._list()
        self._open()

    def end(self):
        self._is_ended = True
        with suppress(RuntimeError, OSError):
            self._response.shutdown()

    def run(self):
        while not self._is_ended:
            with suppress(urllib3.exceptions.HTTPError, OSError, ValueError):
                for event in map(json.loads, self._response):
                    self._list() if event["type"] == "ERROR" else self._tell(event["type"], event["object"])
            try:
                self._is_ended or self._open()
            except urllib3.exceptions.HTTPError:
                return

    def _list(self):
        listed = self._admin.request("GET", self._path)
        present = {item["metadata"]["uid"]: item for item in listed["items"]}
        for uid in self._known.keys() - present.keys():
            self._tell("DELETED", self._known[uid])
        for item in present.values():
            self._tell("ADDED", item)
        self._version = listed["metadata"]["resourceVersion"]

    def _open(self):
        url = f"{self._admin.server}{self._path}?watch=true&resourceVersion={self._version}"
        self._response = self._admin.pool.request(
            "GET", url, headers=self._admin.headers, preload_content=False
        )

    def _tell(self, type, item):
        self._version, self._known[item["metadata"]["uid"]] = item["metadata"]["resourceVersion"], item
        if type == "DELETED":
            del self._known[item["metadata"]["uid"]]
        self._on_event(type, item)
