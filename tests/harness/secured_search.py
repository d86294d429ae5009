"""OpenSearch with its security plugin, and Elasticsearch: TLS, client certificates and roles."""

import json
import os
import pwd
import shutil
import subprocess
import zipfile
from abc import abstractmethod
from pathlib import Path
from typing import Any

from harness.certificates import Certificates
from harness.opensearch import QUICK_JVM, OpenSearch, SearchClient
from harness.process import CACHE, Process, eventually
from harness.server import Server, Settings

_SECURITY_PLUGIN = "org.opensearch.plugin:opensearch-security:2.19.1.0"
_ELASTICSEARCH = "org.elasticsearch.distribution.integ-test-zip:elasticsearch:8.17.4"
_PASSWORD = "hush-Hush-9-hush"
# Of _PASSWORD, at the lowest cost.
_BCRYPT = "$2a$04$abcdefghijklmnopqrstuu2iZNMTZeqQp1cxKdhNmuVvtM9prKe9O"


def _unzip(artifact: str, target: Path) -> None:
    """Fetches a zip with Maven, once."""
    folder = CACHE / "servers" / "zips"
    archive = folder / ("-".join(artifact.split(":")[1:]) + ".zip")
    if not archive.exists():
        folder.mkdir(parents=True, exist_ok=True)
        copy = ["dependency:copy", f"-Dartifact={artifact}:zip", "-DoutputDirectory=."]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *copy], cwd=folder, check=True)
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(target)


class SecuredSearch(Server):
    """Takes only TLS with a client certificate, and then a login. `client` may do anything."""

    certificates: Certificates

    def _secure(self, certificates: Certificates) -> None:
        self.certificates = certificates
        self.url = f"https://{self.host}:{self.port}"
        self._context = certificates.client_context(certificates.client)
        self.client = SearchClient(self.url, self._context, f"admin:{_PASSWORD}")

    def _install_certificates(self, config: Path) -> None:
        server = self.certificates.server
        for source, name in [(server.ca, "ca.pem"), (server.cert, "s.pem"), (server.key, "s.key")]:
            shutil.copyfile(source, config / name)

    def login(self, role: dict[str, Any]) -> dict[str, object]:
        """The options under `search` for someone who has `role` and nothing else."""
        own = self.certificates.client
        tls = {"ca_file": str(own.ca), "cert_file": str(own.cert), "key_file": str(own.key)}
        self._grant(role)
        return {"tls": tls, "user": "freshet", "password": _PASSWORD}

    @abstractmethod
    def _grant(self, role: dict[str, Any]) -> None: ...


class SecuredOpenSearch(OpenSearch, SecuredSearch):
    def __init__(self, certificates: Certificates) -> None:
        settings: dict[str, object] = {
            "allow_default_init_securityindex": "true",
            "restapi.roles_enabled": "all_access",
            "ssl.http.enabled": "true",
            "ssl.http.clientauth_mode": "REQUIRE",
        }
        for side in ("http", "transport"):
            settings[f"ssl.{side}.pemtrustedcas_filepath"] = "ca.pem"
            settings[f"ssl.{side}.pemcert_filepath"] = "s.pem"
            settings[f"ssl.{side}.pemkey_filepath"] = "s.key"
        super().__init__({f"plugins.security.{name}": value for name, value in settings.items()})
        self._secure(certificates)

    def _initialise(self) -> None:
        super()._initialise()
        plugin = self._home / "plugins" / "opensearch-security"
        _unzip(_SECURITY_PLUGIN, plugin)
        self._install_certificates(self.folder / "config")
        config = shutil.copytree(plugin / "config", self.folder / "config" / plugin.name)
        (config / "internal_users.yml").write_text(
            "_meta: {type: internalusers, config_version: 2}\n"
            f"admin: {{hash: '{_BCRYPT}', backend_roles: [admin]}}\n"
            f"freshet: {{hash: '{_BCRYPT}', opendistro_security_roles: [freshet]}}\n"
        )
        # The stock file gives each user an index of their own, and all composite requests.
        (config / "roles_mapping.yml").write_text(
            "_meta: {type: rolesmapping, config_version: 2}\nall_access: {backend_roles: [admin]}\n"
        )

    def _grant(self, role: dict[str, Any]) -> None:
        self.client.call("PUT", "/_plugins/_security/api/roles/freshet", role)


class Elasticsearch(SecuredSearch):
    """The distribution for plugin authors, which lacks most modules."""

    def __init__(self, certificates: Certificates) -> None:
        settings: Settings = {
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
            "transport.port": 0,
            "resource.reload.interval.high": "100ms",
            "xpack.security.enabled": "true",
            "xpack.security.http.ssl.enabled": "true",
            "xpack.security.http.ssl.client_authentication": "required",
            "xpack.security.http.ssl.certificate_authorities": "ca.pem",
            "xpack.security.http.ssl.certificate": "s.pem",
            "xpack.security.http.ssl.key": "s.key",
        }
        super().__init__("elasticsearch", settings)
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # It refuses root.
        self._home = self.folder / "-".join(_ELASTICSEARCH.split(":")[1:])
        self._secure(certificates)

    def _initialise(self) -> None:
        _unzip(_ELASTICSEARCH, self.folder)
        config = self._home / "config"
        self._install_certificates(config)
        (config / "users").write_text(f"admin:{_BCRYPT}\nfreshet:{_BCRYPT}\n")
        (config / "users_roles").write_text("superuser:admin\nfreshet:freshet\n")
        for script in (self._home / "bin").iterdir():
            script.chmod(0o755)
        if self._user:
            subprocess.run(["chown", "-R", self._user.pw_name, self.folder], check=True)

    def _spawn(self) -> Process:
        settings = {"network.host": self.host, "http.port": self.port, **self.settings}
        command = [self._home / "bin" / "elasticsearch"]
        options = [f"-E{name}={value}" for name, value in settings.items()]
        heap = [option for option in QUICK_JVM if "GC" not in option]
        java = Path(shutil.which("java") or "java").resolve().parents[1]
        env = {
            "ES_JAVA_HOME": str(java),
            "ES_JAVA_OPTS": " ".join(heap),
            "ES_TMPDIR": str(self.folder),
        }
        return Process([*command, *options], self.log_file, user=self._user, env=env)

    def _answers(self) -> bool:
        return self.client.is_up()

    def _grant(self, role: dict[str, Any]) -> None:
        # Roles and API keys that are kept in an index need one of the missing modules.
        (self._home / "config" / "roles.yml").write_text(f"freshet: {json.dumps(role)}\n")
        own = SearchClient(self.url, self._context, f"freshet:{_PASSWORD}")
        name = role["indices"][0]["names"][0]
        eventually(lambda: name in str(own.call("GET", "/_security/user/_privileges")), "the role")
