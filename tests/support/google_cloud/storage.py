"""As much of Cloud Storage as the provider, Terraform's `gcs` backend and gcloud use."""

import base64
import email
import email.policy
import hashlib

import google_crc32c

from tests.support.google_cloud.resources import NUMBER

_NOT_FOUND = 404, {"error": {"code": 404, "message": "not found"}}


class Storage:
    def __init__(self, resources):
        self.buckets = {}
        # By bucket and name.
        self.contents = {}
        self._resources = resources

    def answer(self, method, path, query, body):
        match path.split("/", 3), method:
            case ["b"], "POST":
                location = body.get("location", "US").upper()
                filled = {"id": body["name"], "projectNumber": NUMBER, "location": location}
                self.buckets[body["name"]] = body | filled
                return 200, self.buckets[body["name"]]
            case ["b", bucket, *_], _ if bucket not in self.buckets:
                return _NOT_FOUND
            case ["b", bucket], "DELETE":
                return 204, self.buckets.pop(bucket) and b""
            case ["b", bucket], _:
                self.buckets[bucket] |= body
                return 200, self.buckets[bucket]
            case ["b", bucket, "iam"], _:
                return self._resources.policy(f"buckets/{bucket}", body if method == "PUT" else None)
            case ["b", bucket, "o"], _:
                names = [name for place, name in self.contents if place == bucket]
                wanted = [name for name in names if name.startswith(query.get("prefix", ""))]
                return 200, {"items": [self._metadata(bucket, name) for name in wanted]}
            case ["b", bucket, "o", name], _ if (bucket, name) in self.contents:
                return self._object(method, bucket, name)
        return _NOT_FOUND

    def upload(self, bucket, name, request):
        # gcloud puts the boundary in single quotes, which MIME does not know.
        content_type = request.headers["content-type"].replace("'", '"')
        header = f"Content-Type: {content_type}\r\n\r\n".encode()
        parts = email.message_from_bytes(header + request.body, policy=email.policy.HTTP).iter_parts()
        _metadata, content = (part.get_payload(decode=True) for part in parts)
        self.contents[bucket, name] = content
        return 200, self._metadata(bucket, name)

    def download(self, bucket, name):
        return (200, self.contents[bucket, name]) if (bucket, name) in self.contents else _NOT_FOUND

    def _object(self, method, bucket, name):
        if method == "DELETE":
            del self.contents[bucket, name]
            return 204, b""
        return 200, self._metadata(bucket, name)

    def _metadata(self, bucket, name):
        content = self.contents[bucket, name]
        return {
            "bucket": bucket,
            "name": name,
            "generation": "1",
            "size": str(len(content)),
            "contentType": "application/zip" if name.endswith(".zip") else "application/json",
            "md5Hash": base64.b64encode(hashlib.md5(content).digest()).decode(),
            "crc32c": base64.b64encode(google_crc32c.Checksum(content).digest()).decode(),
        }
