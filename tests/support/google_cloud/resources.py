"""Google's REST APIs as one store of JSON resources, by name. It checks no rights and no fields.

A new kind of resource usually needs nothing here. If the server names it or adds to it, give it a line
in one of the two tables.
"""

import itertools
import re

PROJECT, NUMBER = "acme-prod", "123456789012"
GKE_ENDPOINT = "gke-1234.europe-west1.gke.goog"

# The APIs that answer a write with a long-running operation.
_WITH_OPERATIONS = {"artifact_registry", "cloudfunctions2", "service_usage", "workload_identity"}
_NOT_FOUND = 404, {"error": {"code": 404, "message": "not found"}}
_NOT_PERMITTED = "One or more users named in the policy do not belong to a permitted customer."


def _service_account(body):
    email = f"{body['accountId']}@{PROJECT}.iam.gserviceaccount.com"
    number = str(int.from_bytes(email.encode()) % 10**21)
    return email, body["serviceAccount"] | {"email": email, "uniqueId": number, "projectId": PROJECT}


class Resources:
    def __init__(self, function_url):
        # What exists before a deployment.
        self.given = {
            f"projects/{PROJECT}": {
                "projectId": PROJECT,
                "projectNumber": NUMBER,
                "lifecycleState": "ACTIVE",
            },
            f"projects/{PROJECT}/billingInfo": {},
            f"projects/{PROJECT}/constraints": {},
            f"projects/{PROJECT}/locations/europe-west1/clusters/prod": {
                "name": "prod",
                "legacyAbac": {},
                "networkConfig": {},
                "controlPlaneEndpointsConfig": {
                    "dnsEndpointConfig": {"endpoint": GKE_ENDPOINT},
                    "ipEndpointsConfig": {"authorizedNetworksConfig": {}},
                },
                "privateClusterConfig": {},
            },
        }
        self.stored = dict(self.given)
        self.policies = {}
        # By verb, such as "pull": what a test answers with, given the resource's name and the body.
        self.custom_methods = {}
        self._operations = {}
        # As the organisation policy iam.allowedPolicyMemberDomains does.
        self.refuses_all_users = False
        self._services = set()
        self._numbers = itertools.count(1)
        # By collection: the id and the resource, from the body of a request to create one.
        self._namers = {"serviceAccounts": _service_account}
        # By collection: the fields that the server fills in, whenever a resource is written.
        self._filled = {
            "functions": lambda function: {
                "state": "ACTIVE",
                "environment": "GEN_2",
                "serviceConfig": function["serviceConfig"] | {"uri": function_url(_id(function["name"]))},
            },
            "builds": lambda build: {"id": _id(build["name"]), "projectId": PROJECT, "status": "SUCCESS"},
            "jobs": lambda _: {"state": "ENABLED"},
            "metrics": lambda metric: {"name": _id(metric["name"])},
        }

    def of(self, collection):
        """The resources of a collection, such as "topics", by id."""
        return {_id(name): each for name, each in self.stored.items() if _collection(name) == collection}

    def members(self, name, role):
        bindings = self.policies.get(name, {}).get("bindings") or []
        return {member for each in bindings if each["role"] == role for member in each.get("members") or []}

    def answer(self, api, method, path, query, body):
        name, _, verb = path.replace("projects/-/", f"projects/{PROJECT}/").partition(":")
        if verb.endswith("IamPolicy"):
            return self.policy(name, body.get("policy"))
        if verb in self.custom_methods:
            return 200, self.custom_methods[verb](name, body)
        if name in self._operations:
            return 200, self._operations[name]
        if api == "service_usage":
            status, reply = self._service_usage(name, verb, body)
        elif verb == "generateServiceAgents":
            agent = {"name": name, "container": f"projects/{NUMBER}", "serviceProducer": _id(name)}
            status, reply = 200, {"serviceAgents": [agent | {"principal": "", "role": "", "state": "ACTIVE"}]}
        elif method == "POST" and not verb:
            status, reply = self._create(name, query, body)
        elif method == "PUT":
            status, reply = self._store(name, body)
        else:
            status, reply = self._existing(method, name, body)
        if api in _WITH_OPERATIONS and method != "GET" and status == 200:
            operation = f"operations/{next(self._numbers)}"
            reply = self._operations[operation] = {"name": operation, "done": True, "response": reply}
        if api == "cloudbuild" and method == "POST":
            reply = {"metadata": {"build": reply}}
        return status, reply

    def policy(self, name, new=None):
        if new is not None:
            if self.refuses_all_users and "allUsers" in str(new):
                return 400, {"error": {"code": 400, "message": _NOT_PERMITTED}}
            self.policies[name] = new
        return 200, self.policies.get(name, {}) | {"etag": "ACAB"}

    def _service_usage(self, name, verb, body):
        if verb:
            self._services.update(body.get("serviceIds") or [_id(name)])
        return 200, {"services": [{"name": f"{name}/{each}", "state": "ENABLED"} for each in self._services]}

    def _create(self, collection, query, body):
        if namer := self._namers.get(_id(collection)):
            new_id, body = namer(body)
        else:
            given = [value for key, value in query.items() if re.fullmatch(r"\w+(Id|_id)", key)]
            new_id = given[0] if given else _id(body.get("name") or str(next(self._numbers)))
        if f"{collection}/{new_id}" in self.stored:
            return 409, {"error": {"code": 409, "message": "it exists already"}}
        return self._store(f"{collection}/{new_id}", body)

    def _existing(self, method, name, body):
        if name not in self.stored:
            return _NOT_FOUND
        if method == "DELETE":
            del self.stored[name]
            self.policies.pop(name, None)
            return 200, {}
        if method == "PATCH":
            # Some APIs wrap the resource: {"topic": {...}, "updateMask": "..."}.
            wrapped = body.get(_collection(name).removesuffix("s"))
            return self._store(name, self.stored[name] | (wrapped if isinstance(wrapped, dict) else body))
        return 200, self.stored[name]

    def _store(self, name, resource):
        resource = resource | {"name": name}
        if fill := self._filled.get(_collection(name)):
            resource |= fill(resource)
        self.stored[name] = resource
        return 200, resource


def _id(name):
    return name.rpartition("/")[2]


def _collection(name):
    return _id(name.rpartition("/")[0])
