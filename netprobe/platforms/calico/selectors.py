"""Calico's selector language, as in `app == 'web' && !has(canary)`: read into an Expression, and written from one."""

import re
from dataclasses import replace

from netprobe.model.selectors import NAMESPACE_NAME, Expression, Labelled, Operator, Pods, Requirement
from netprobe.parsing.fields import Fields

# Calico gives every pod these labels, and its namespace's and its account's under the two prefixes.
NAMESPACE_KEY, ACCOUNT_KEY = "projectcalico.org/namespace", "projectcalico.org/serviceaccount"
ORCHESTRATOR_KEY, NAME_KEY = "projectcalico.org/orchestrator", "projectcalico.org/name"
PREFIXES = {Labelled.NAMESPACE: "pcns.", Labelled.ACCOUNT: "pcsa."}
NAME_KEYS = {Labelled.NAMESPACE: NAMESPACE_KEY, Labelled.ACCOUNT: ACCOUNT_KEY}

EVERYTHING = Expression()
IS_NAMESPACED = Expression(Requirement(NAMESPACE_NAME, Operator.EXISTS), Labelled.NAMESPACE)
IS_POD = Expression(Requirement(NAMESPACE_NAME, Operator.EXISTS), Labelled.ACCOUNT)
"""A network set has no account."""

KEY, TEXT = r"[\w./-]+", r"""'[^']*'|"[^"]*\""""
OPERATORS = {
    "==": Operator.IN,
    "!=": Operator.NOT_IN,
    "in": Operator.IN,
    "notin": Operator.NOT_IN,
    "contains": Operator.CONTAINS,
    "startswith": Operator.STARTS_WITH,
    "endswith": Operator.ENDS_WITH,
}
TERM = re.compile(
    rf"""(?P<function>all|global)\(\s*\)
    | has\(\s*(?P<present>{KEY})\s*\)
    | (?P<key>{KEY}+)\s*(?:
        (?P<test>==|!=|contains|starts\s*with|ends\s*with)\s*(?P<value>{TEXT})
        | (?P<membership>in|not\s*in)\s*\{{(?P<values>(?:\s*(?:{TEXT})\s*,)*\s*(?:{TEXT})?)\s*\}}
    )""",
    re.VERBOSE | re.ASCII,
)
DEEPEST = 32


def read_selector(fields: Fields, key: str, about: Labelled = Labelled.POD) -> Expression | None:
    """None if the field is empty, which isn't the same as `all()`. Raises Malformed."""
    if not (text := fields.text(key).strip()):
        return None
    try:
        return _Parser(text, about).whole()
    except ValueError as error:
        raise fields.wrong(key, f"is no selector of Calico's, as `app == 'web'` is: {error}") from error


class _Parser:
    def __init__(self, text: str, about: Labelled) -> None:
        self._text, self._about, self._at = text, about, 0

    def whole(self) -> Expression:
        expression = self._alternatives(0)
        if self._at < len(self._text):
            raise self._expected("&& or ||")
        return expression

    def _alternatives(self, depth: int) -> Expression:
        parts = [self._conjunction(depth)]
        while self._take("||"):
            parts.append(self._conjunction(depth))
        return Expression(parts=tuple(parts), is_any=True) if parts[1:] else parts[0]

    def _conjunction(self, depth: int) -> Expression:
        parts = [self._operand(depth)]
        while self._take("&&"):
            parts.append(self._operand(depth))
        return Expression.all_of(*parts)

    def _operand(self, depth: int) -> Expression:
        is_negated = False
        while self._take("!"):
            is_negated = not is_negated
        if self._take("("):
            if depth == DEEPEST:
                raise ValueError(f"it has more than {DEEPEST} levels of brackets")
            found = self._alternatives(depth + 1)
            if not self._take(")"):
                raise self._expected("a closing bracket")
        elif term := TERM.match(self._text, self._at):
            self._at, found = term.end(), self._meaning(term)
        else:
            raise self._expected("a test of a label, with its value in quotes,")
        return found.negated() if is_negated else found

    def _meaning(self, term: re.Match[str]) -> Expression:
        if term["function"] and self._about is Labelled.NAMESPACE:
            return IS_NAMESPACED if term["function"] == "all" else IS_NAMESPACED.negated()
        if term["function"]:
            return EVERYTHING
        if term["present"]:
            return _placed(Requirement(term["present"], Operator.EXISTS), self._about)
        operator = OPERATORS["".join((term["test"] or term["membership"]).split())]
        values = tuple(quoted[1:-1] for quoted in re.findall(TEXT, term["value"] or term["values"]))
        return _placed(Requirement(term["key"], operator, values), self._about)

    def _take(self, mark: str) -> bool:
        while self._text[self._at : self._at + 1].isspace():
            self._at += 1
        if is_there := self._text.startswith(mark, self._at):
            self._at += len(mark)
        return is_there

    def _expected(self, what: str) -> ValueError:
        return ValueError(f"expected {what} at character {self._at + 1}")


def _placed(requirement: Requirement, about: Labelled) -> Expression:
    """Turn a requirement on one of the labels that Calico adds into one on the object that the label comes from."""
    key = requirement.key
    if about is not Labelled.POD:
        return Expression(replace(requirement, key=NAMESPACE_NAME if key == NAME_KEY else key), about)
    for owner, prefix in PREFIXES.items():
        if key == NAME_KEYS[owner]:
            return Expression(replace(requirement, key=NAMESPACE_NAME), owner)
        if key.startswith(prefix):
            return _placed(replace(requirement, key=key.removeprefix(prefix)), owner)
    if key != ORCHESTRATOR_KEY:
        return Expression(requirement)
    of_pods, of_sets = requirement.matches({key: "k8s"}), requirement.matches({})
    found = EVERYTHING if of_pods == of_sets else IS_POD
    return found if of_pods else found.negated()


def write_selector(pods: Pods) -> str:
    """Write what is asked of the pods, but not of their namespaces."""
    return _written(Expression.all_of(Expression.of_selector(pods.labels, Labelled.POD), pods.also or EVERYTHING))


def _written(expression: Expression) -> str:
    if requirement := expression.requirement:
        text = _term(requirement, expression.about)
    else:
        parts = (_written(part) if part.requirement else f"({_written(part)})" for part in expression.parts)
        text = (" || " if expression.is_any else " && ").join(parts) or "all()"
    return f"!({text})" if expression.is_negated else text


def _term(requirement: Requirement, about: Labelled) -> str:
    key = PREFIXES.get(about, "") + requirement.key
    if requirement.key == NAMESPACE_NAME:
        key = NAME_KEYS.get(about, key)
    quoted = [f'"{value}"' if "'" in value else f"'{value}'" for value in requirement.values]
    match requirement.operator:
        case Operator.EXISTS:
            return f"has({key})"
        case Operator.DOES_NOT_EXIST:
            return f"!has({key})"
        case Operator.IN | Operator.NOT_IN if len(quoted) == 1:
            return f"{key} {'==' if requirement.operator is Operator.IN else '!='} {quoted[0]}"
        case Operator.IN | Operator.NOT_IN:
            return f"{key} {'in' if requirement.operator is Operator.IN else 'not in'} {{{', '.join(quoted)}}}"
        case _:
            return f"{key} {requirement.operator} {quoted[0]}"
