"""A real Kubernetes API server and its etcd, on loopback. It has no controller and no node."""

import secrets
from contextlib import contextmanager

import requests
import yaml
from support import PATIENCE_S, free_port, run, serve, tool


class Kubernetes:
    def __init__(self, url, token, certificate, kubeconfig):
        self.url = url
        self.kubeconfig = kubeconfig
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = str(certificate)
        self.session.headers["Authorization"] = f"Bearer {token}"

    def get(self, path):
        return self.session.get(self.url + path, timeout=PATIENCE_S)

    def post(self, path, manifest):
        return self.session.post(self.url + path, json=manifest, timeout=PATIENCE_S)

    def is_ready(self):
        try:
            return self.get("/readyz").ok
        except requests.ConnectionError:
            return False


def write_kubeconfig(path, url, token, certificate):
    cluster = {"server": url, "certificate-authority": str(certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(config))


@contextmanager
def api_server(folder):
    key, certificate, token = folder / "key.pem", folder / "cert.pem", secrets.token_hex()
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    run(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")

    clients, peers, port = *(f"http://127.0.0.1:{free_port()}" for _ in range(2)), free_port()
    etcd = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    api = [
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]
    url = f"https://127.0.0.1:{port}"
    write_kubeconfig(folder / "kubeconfig", url, token, certificate)
    with (
        serve(folder / "etcd.log", tool("etcd"), *etcd, env={}),
        serve(folder / "api.log", tool("kube-apiserver"), *api, env={}) as server,
    ):
        kubernetes = Kubernetes(url, token, certificate, folder / "kubeconfig")
        server.wait_until(kubernetes.is_ready)
        yield kubernetes
