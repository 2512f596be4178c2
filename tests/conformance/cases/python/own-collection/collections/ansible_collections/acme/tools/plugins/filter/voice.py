from ansible_collections.acme.tools.plugins.module_utils.voice import loud


class FilterModule:
    def filters(self):
        return {"loud": loud}
