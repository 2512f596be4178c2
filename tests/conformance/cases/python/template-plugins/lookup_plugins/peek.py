from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
name: peek
options:
  host:
    type: str
    description: Whose variables to read.
    vars: [{name: peek_host}]
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        if host := self.get_option("host"):
            variables = variables["hostvars"][host]
        return [self._templar.template(variables[term]) for term in terms]
