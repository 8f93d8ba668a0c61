"""Enough of the Hugging Face Hub, on loopback, for the real client to push and pull.

Its refusals follow the Hub's docs, the client's source, and the answers that users quote in the client's bug reports.
"""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml
from huggingface_hub import constants, hf_api

TOKEN = "hf_stand_in_secret"
READ_TOKEN = "hf_stand_in_reader"
FINE_TOKEN = "hf_stand_in_fine_grained"
OTHERS_TOKEN = "hf_stand_in_stranger"
# A token's account, and patterns of the repositories that it may read even if private, write to, and create.
RIGHTS = {
    TOKEN: {"name": "user", "read": "(user|team)/.*", "write": "(user|team)/.*", "create": "(user|team)/.*"},
    READ_TOKEN: {"name": "user", "read": "(user|team)/.*"},
    FINE_TOKEN: {"name": "user", "read": "user/granted", "write": "user/granted"},
    OTHERS_TOKEN: {"name": "other", "read": "other/.*", "write": "other/.*", "create": "other/.*"},
}
LICENSES = """apache-2.0 mit openrail bigscience-openrail-m creativeml-openrail-m bigscience-bloom-rail-1.0
bigcode-openrail-m afl-3.0 artistic-2.0 bsl-1.0 bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear c-uda cc cc0-1.0
cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nd-4.0
cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cdla-sharing-1.0 cdla-permissive-1.0
cdla-permissive-2.0 wtfpl ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2 agpl-3.0 gfdl gpl gpl-2.0 gpl-3.0 lgpl
lgpl-2.1 lgpl-3.0 isc h-research intel-research lppl-1.3c ms-pl apple-ascl apple-amlr mpl-2.0 odc-by odbl openmdw-1.0
openrail++ osl-3.0 postgresql ofl-1.1 ncsa unlicense zlib pddl lgpl-lr deepfloyd-if-license
fair-noncommercial-research-license llama2 llama3 llama3.1 llama3.2 llama3.3 llama4 grok2-community gemma unknown
other"""
BAD_LICENSE = f'"license" must be one of [{", ".join(LICENSES.split())}, array]'
BAD_TOKEN = "Invalid credentials in Authorization header"
NO_TOKEN = "Invalid username or password."
NOT_FOUND = "Repository not found"
NO_WRITING = "You have read access but not the required permissions for this operation"
STORAGE_FULL = (
    "Private repository storage limit reached, please upgrade your plan to increase your private storage limit"
)
STALE = "A commit has happened since. Please refresh and try again."


def card_error(text):
    block = re.match(r"\s*---\r?\n(.*?)\r?\n---", text, re.DOTALL)
    try:
        metadata = (yaml.safe_load(block[1]) if block else None) or {}
    except yaml.YAMLError as error:
        return f"Invalid YAML in README.md: {' '.join(str(error).split())}"
    named = metadata.get("license", [])
    return None if set(named if isinstance(named, list) else [named]) <= set(LICENSES.split()) else BAD_LICENSE


class StandInHub:
    def __init__(self, home, monkeypatch):
        self.repos, self.blobs, self.downloads, self.storage_full = {}, {}, [], False
        self.before = {}  # by a part of the path, a function of the handler that runs first; True ends the request
        self.closing = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), type("Bound", (Handler,), {"hub": self}))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.env = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        self.env |= {"HF_HUB_CACHE": str(home / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        # The client read its settings when it was imported.
        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", self.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(hf_api.api, "endpoint", self.url)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def hang(self, part):
        self.before[part] = lambda handler: self.closing.wait()

    def fail(self, part, status, message, **headers):
        self.before[part] = lambda handler: handler.refuse(status, message, **headers)

    def commit(self, name, files, private=False):
        repo = self.repos.setdefault(name, {"private": private, "commits": {}})
        repo["main"] = hashlib.sha1(repr((name, len(repo["commits"]))).encode()).hexdigest()
        repo["commits"][repo["main"]] = files
        return repo["main"]

    def add_folder(self, name, folder):
        files = filter(lambda path: path.is_file(), folder.rglob("*"))
        return self.commit(name, {path.relative_to(folder).as_posix(): path.read_bytes() for path in files})

    def files(self, name):
        return self.repos[name]["commits"][self.repos[name]["main"]]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body=None, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps({} if body is None else body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
        return True

    def refuse(self, status, message, **headers):
        return self.reply({"error": message}, status, X_Error_Message=message, **headers)

    def may(self, right, name):
        return re.fullmatch(RIGHTS.get(self.token, {}).get(right, ""), name)

    def handle_any(self):
        hub, path = self.hub, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if any(part in path and act(self) is True for part, act in list(hub.before.items())):
            return None
        if path.startswith("/blobs/"):
            hub.blobs[hashlib.sha256(body).hexdigest()] = body
            return self.reply()
        if self.token and self.token not in RIGHTS:
            return self.refuse(401, BAD_TOKEN)
        if path == "/api/validate-yaml":
            error = card_error(json.loads(body)["content"])
            return self.reply({"errors": [{"message": error}] if error else [], "warnings": []}, 400 if error else 200)
        if not self.token and path.startswith(("/api/whoami-v2", "/api/repos/")):
            return self.refuse(401, NO_TOKEN)
        if path == "/api/whoami-v2":
            return self.reply({"name": RIGHTS[self.token]["name"]})
        if path.startswith("/api/repos/"):
            return self.create_or_delete(json.loads(body))
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path)
        name, action, revision, file = match.groups() if match else [None] * 4
        repo = hub.repos.get(name)
        if not repo or (repo["private"] and not self.may("read", name)):
            # The client reads the Hub's bare 401 as this code, but only from an https address.
            return self.refuse(*((404, NOT_FOUND) if self.token else (401, NO_TOKEN)), X_Error_Code="RepoNotFound")
        if (self.command == "POST" or path.endswith("/auth-check/write")) and not self.may("write", name):
            return self.refuse(*((403, NO_WRITING) if self.token else (401, NO_TOKEN)))
        sha = repo["main"] if revision in (None, "main") or action in ("info", "auth-check") else revision
        if sha not in repo["commits"]:
            return self.refuse(404, f"Invalid rev id: {revision}", X_Error_Code="RevisionNotFound")
        return self.write(name, action, body) if self.command == "POST" else self.read(name, action, sha, file)

    def create_or_delete(self, asked):
        hub, namespace = self.hub, asked.get("organization") or RIGHTS[self.token]["name"]
        name, verb = f"{namespace}/{asked['name']}", "delete" if self.command == "DELETE" else "create"
        if not self.may("create", name):
            return self.refuse(403, f'You don\'t have the rights to {verb} a model under the namespace "{namespace}"')
        if verb == "delete":
            return (
                self.reply() if hub.repos.pop(name, None) else self.refuse(404, NOT_FOUND, X_Error_Code="RepoNotFound")
            )
        if name in hub.repos:
            return self.reply({"error": "You already created this model repo", "url": f"{hub.url}/{name}"}, 409)
        hub.commit(name, {".gitattributes": b"*.safetensors filter=lfs\n"}, asked.get("visibility") == "private")
        return self.reply({"url": f"{hub.url}/{name}"})

    def read(self, name, action, sha, file):
        repo = self.hub.repos[name]
        files = repo["commits"][sha]
        if action == "tree":
            entries = [(f, len(data), hashlib.sha1(data).hexdigest()) for f, data in files.items()]
            return self.reply([{"type": "file", "path": f, "size": size, "oid": oid} for f, size, oid in entries])
        if action == "resolve":
            if file not in files:
                return self.refuse(404, "Entry not found", X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
            self.hub.downloads += [f"{name}/{file}"] * (self.command == "GET")
            return self.reply(files[file], X_Repo_Commit=sha, ETag=f'"{hashlib.sha1(files[file]).hexdigest()}"')
        if action not in (None, "revision", "auth-check"):
            return self.refuse(404, f"The stand-in has no {action}")
        return self.reply(
            {"id": name, "sha": sha, "private": repo["private"], "siblings": [{"rfilename": f} for f in files]}
        )

    def write(self, name, action, body):
        hub, full = self.hub, self.hub.storage_full and self.hub.repos[name]["private"]
        if action == "preupload":
            modes = [
                (f["path"], "lfs" if f["path"].endswith(".safetensors") else "regular")
                for f in json.loads(body)["files"]
            ]
            return self.reply({"files": [{"path": f, "uploadMode": mode, "shouldIgnore": False} for f, mode in modes]})
        if full:
            return self.refuse(403 if action == "info" else 400, STORAGE_FULL)
        if action == "info":
            objects = json.loads(body)["objects"]
            return self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/blobs/{o['oid']}"}}} for o in objects]}
            )
        files, head = dict(hub.files(name)), hub.repos[name]["main"]
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "header":
                if value.get("parentCommit", head) != head:
                    return self.refuse(412, STALE)
            elif line["key"] == "deletedFile":
                if files.pop(value["path"], None) is None:
                    return self.refuse(404, "A file with this name doesn't exist", X_Error_Code="EntryNotFound")
            else:
                data = hub.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                if value["path"] == "README.md" and (error := card_error(data.decode())):
                    return self.refuse(400, error)
                files[value["path"]] = data
        sha = hub.commit(name, files)
        answer = {"commitOid": sha, "commitUrl": f"{hub.url}/{name}/commit/{sha}"}
        if "create_pr=1" in self.path:
            hub.repos[name]["main"] = head
            answer["pullRequestUrl"] = f"{hub.url}/{name}/discussions/1"
        return self.reply(answer)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_any
