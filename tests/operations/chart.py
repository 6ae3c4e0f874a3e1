"""Renders the chart, and does a kubelet's part for its pod."""

import re
import subprocess

import yaml
from support import CHART, tool

REQUIRED = {"image": {"repository": "jobsizer"}, "config": {"kafka": {"brokers": "127.0.0.1:9092"}}}
EXTRAS = {name: {"enabled": True} for name in ["serviceMonitor", "prometheusRule", "dashboard"]}


def helm(*arguments, values):
    """Values go in as a file: `--set` would keep integers from becoming floats."""
    command = [tool("helm"), *arguments, CHART, "--values", "-"]
    text = yaml.safe_dump(REQUIRED | values)
    return subprocess.run(command, input=text, capture_output=True, text=True)


def render(**values):
    """The manifests of a release named `pool`, by kind and name."""
    done = helm("template", "pool", values=values)
    assert done.returncode == 0, done.stderr
    manifests = filter(None, yaml.safe_load_all(done.stdout))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in manifests}


def pod_template(manifests):
    return manifests["Deployment/pool-jobsizer"]["spec"]["template"]


class Pod:
    """The container's arguments and environment, with its mounts under `folder`, on loopback."""

    def __init__(self, manifests, folder, secrets, ip="127.0.0.1"):
        spec = pod_template(manifests)["spec"]
        [self.container] = spec["containers"]
        self.host = f"[{ip}]" if ":" in ip else ip
        self.mounts = {
            mount["mountPath"]: folder / mount["name"] for mount in self.container["volumeMounts"]
        }

        for volume in spec["volumes"]:
            if "secret" in volume:
                files = secrets[volume["secret"]["secretName"]]
            else:
                files = manifests[f"ConfigMap/{volume['configMap']['name']}"]["data"]
            (folder / volume["name"]).mkdir(parents=True)
            for name, text in files.items():
                (folder / volume["name"] / name).write_text(self.localise(text))

        self.env = {}
        for variable in self.container["env"]:
            match variable:
                case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                    value = ip
                case {"valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}:
                    value = secrets[secret][key]
                case _:
                    value = self.expand(variable["value"])
            self.env[variable["name"]] = value
        self.args = [self.expand(argument) for argument in self.container["args"]]

    def localise(self, text):
        for path, folder in self.mounts.items():
            text = text.replace(path, str(folder))
        return text.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]")

    def expand(self, text):
        return re.sub(r"\$\((\w+)\)", lambda name: self.env[name[1]], self.localise(text))

    def url(self, path, port_name="http"):
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        return f"http://{self.host}:{ports[port_name]}{path}"

    def probe_url(self, probe):
        request = self.container[probe]["httpGet"]
        return self.url(request["path"], request["port"])
