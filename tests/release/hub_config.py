"""A JupyterHub on loopback, for test_hub.py, which passes its settings in the environment."""

import json
import os

from jupyterhub.spawner import SimpleLocalProcessSpawner

settings = json.loads(os.environ["HUB_SETTINGS"])
public, hub, proxy = (f"http://127.0.0.1:{port}" for port in settings["ports"])


class StudentSpawner(SimpleLocalProcessSpawner):
    """Gives each student a user id of their own, where we may, without making real accounts."""

    def make_preexec_fn(self, name):
        uid = settings["students"][name]

        def become_student():
            os.chdir(self.home_dir)
            if os.geteuid() == 0:
                os.setgroups([])
                os.setgid(uid)
                os.setuid(uid)

        return become_student


c = get_config()  # noqa: F821

# The recipe in docs/deployment.md.
c.Spawner.cmd = [f"{settings['prefix']}/bin/minigrad-singleuser"]
c.Spawner.default_url = "/lab"

c.JupyterHub.bind_url = public
c.JupyterHub.hub_bind_url = hub
c.ConfigurableHTTPProxy.api_url = proxy
c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = settings["password"]
c.Authenticator.allowed_users = set(settings["students"])
c.JupyterHub.spawner_class = StudentSpawner
c.SimpleLocalProcessSpawner.home_dir_template = settings["homes"] + "/{username}"
c.Spawner.args = ["--LabApp.expose_app_in_browser=True"]
c.Spawner.http_timeout = 120
c.JupyterHub.services = [{"name": "test", "api_token": settings["token"]}]
c.JupyterHub.load_roles = [{"name": "test", "services": ["test"], "scopes": ["access:servers"]}]
