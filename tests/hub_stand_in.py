"""Enough of the Hugging Face Hub, on loopback, for the real client to push and pull."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants, hf_api

TOKEN = "hf_stand_in_secret"
READ_TOKEN = "hf_stand_in_reader"


class StandInHub:
    def __init__(self, home, monkeypatch):
        self.repos, self.blobs, self.downloads, self.refuse_commits = {}, {}, [], False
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
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(hf_api.api, "endpoint", self.url)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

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

    def handle_any(self):
        hub, path = self.hub, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return self.reply()
        if path == "/api/whoami-v2":
            return self.reply({"name": "user"}) if token in (TOKEN, READ_TOKEN) else self.reply(status=401)
        if (self.command == "POST" or path.endswith("/auth-check/write")) and token != TOKEN:
            return self.reply({"error": "This token cannot write"}, 403)
        if path == "/api/validate-yaml":
            return self.reply()
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked.get('organization') or 'user'}/{asked['name']}"
            if name not in hub.repos:
                hub.commit(name, {}, bool(asked.get("private") or asked.get("visibility") == "private"))
            return self.reply({"url": f"{hub.url}/{name}"})
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)(?:/([^/]+)(?:/(.*))?)?)?", path)
        name, action, revision, file = match.groups() if match else [None] * 4
        repo = hub.repos.get(name)
        if not repo or (repo["private"] and token != TOKEN):
            return self.reply(status=404, X_Error_Code="RepoNotFound")
        sha = repo["main"] if revision in (None, "main") or action in ("info", "auth-check") else revision
        if sha not in repo["commits"]:
            return self.reply(status=404, X_Error_Code="RevisionNotFound")
        files = repo["commits"][sha]
        if action in (None, "revision", "auth-check"):
            return self.reply(
                {"id": name, "sha": sha, "private": repo["private"], "siblings": [{"rfilename": f} for f in files]}
            )
        if action == "tree":
            entries = [(f, len(data), hashlib.sha1(data).hexdigest()) for f, data in files.items()]
            return self.reply([{"type": "file", "path": f, "size": size, "oid": oid} for f, size, oid in entries])
        if action == "resolve":
            if file not in files:
                return self.reply(status=404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
            hub.downloads += [f"{name}/{file}"] * (self.command == "GET")
            return self.reply(files[file], X_Repo_Commit=sha, ETag=f'"{hashlib.sha1(files[file]).hexdigest()}"')
        if action == "preupload":
            modes = [
                (f["path"], "lfs" if f["path"].endswith(".safetensors") else "regular")
                for f in json.loads(body)["files"]
            ]
            return self.reply({"files": [{"path": f, "uploadMode": mode, "shouldIgnore": False} for f, mode in modes]})
        if action == "info":
            objects = json.loads(body)["objects"]
            return self.reply(
                {"objects": [o | {"actions": {"upload": {"href": f"{hub.url}/blobs/{o['oid']}"}}} for o in objects]}
            )
        if hub.refuse_commits:
            return self.reply({"error": "Storage is full"}, 400)
        files = dict(files)
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "deletedFile":
                del files[value["path"]]
            elif line["key"] != "header":
                files[value["path"]] = hub.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
        sha = hub.commit(name, files)
        return self.reply({"commitOid": sha, "commitUrl": f"{hub.url}/{name}/commit/{sha}"})

    do_GET = do_HEAD = do_POST = do_PUT = handle_any
