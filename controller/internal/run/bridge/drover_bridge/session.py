"""What a worker knows of the run."""

from __future__ import annotations

import os
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret, VaultSecretsContext
from ansible.plugins import loader as plugins
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig

from .link import Link, Message
from .variables import Variables

LOADERS = {
    "modules": plugins.module_loader,
    "module_utils": plugins.module_utils_loader,
    "action": plugins.action_loader,
    "filter": plugins.filter_loader,
    "test": plugins.test_loader,
    "lookup": plugins.lookup_loader,
    "inventory": plugins.inventory_loader,
    "vars": plugins.vars_loader,
    "callback": plugins.callback_loader,
    "cache": plugins.cache_loader,
    "doc_fragments": plugins.fragment_loader,
}


def relay_decrypted(link: Link) -> None:
    """Tells Drover what plugins read from vaults, so that it masks that too."""
    decrypt = VaultLib.decrypt_and_get_vault_id

    def relaying(vault: Any, ciphertext: Any) -> Any:
        opened = decrypt(vault, ciphertext)
        link.send("decrypted", text=opened[0])
        return opened

    VaultLib.decrypt_and_get_vault_id = relaying


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.secrets: list[tuple[str, Any]] | None = None
        # The file of the plugin that is being called, for its errors.
        self.plugin = ""
        # What that plugin has warned of, for an action's result.
        self.warnings: list[str] = []

    def setup(self, request: Message) -> None:
        places = request["places"]
        AnsibleCollectionConfig.playbook_paths = [os.path.dirname(root) for root in places["collections"] if root.endswith("/collections")]
        for kind, loader in LOADERS.items():
            for folder in places[kind]:
                loader.add_directory(folder)
        if self.secrets is None:
            self.secrets = [(name, VaultSecret(word.encode(errors="surrogateescape"))) for name, word in request["secrets"]]
            VaultSecretsContext.initialize(VaultSecretsContext(self.secrets))
            relay_decrypted(self.link)

    def files(self) -> Any:
        loader = DataLoader()
        loader.set_vault_secrets(self.secrets)
        return loader

    def templar(self) -> tuple[Any, Any, Variables]:
        """A templar on the task's variables, with its loader of files and those variables."""
        variables, files = Variables(self.link.ask), self.files()
        variables["vars"] = variables.copy()
        files.set_basedir(variables.get("playbook_dir", "."))
        return Templar(loader=files, variables=variables), files, variables
