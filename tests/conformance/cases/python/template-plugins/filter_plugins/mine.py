import datetime

from jinja2 import pass_context, pass_environment


@pass_context
def from_context(context, name):
    return context[name]


@pass_environment
def by_other_filter(environment, value):
    return environment.filters["b64encode"](value)


class FilterModule:
    def filters(self):
        made_up = {"times_" + str(n): (lambda value, n=n: value * n) for n in (2, 3)}
        return {
            "same": lambda value: value,
            "types": lambda values: [next(t.__name__ for t in (bool, int, float, str, list, dict, datetime.date, object) if isinstance(v, t)) for v in values],
            "basename": lambda value: "my " + value,
            "counted": lambda n: (i for i in range(n)),
            "braces": lambda value: "{{ " + value + " }}",
            "broken": lambda value: value["missing"],
            "from_context": from_context,
            "by_other_filter": by_other_filter,
            **made_up,
        }
