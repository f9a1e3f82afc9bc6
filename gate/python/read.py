"""Reads a tool's signature and tests from their syntax trees. None of the tool's code runs."""

import ast
import json
import textwrap
from typing import Any

Json = dict[str, Any]

TYPES = {
    "str": "string", "int": "integer", "float": "number", "bool": "boolean", "none": "null", "nonetype": "null",
    "list": "array", "tuple": "array", "set": "array", "sequence": "array", "dict": "object", "mapping": "object",
}


class Unfit(Exception):
    """What the model has to mend."""


def schema_of(annotation: ast.expr) -> Json:
    if isinstance(annotation, ast.BinOp):
        return {"anyOf": [schema_of(annotation.left), schema_of(annotation.right)]}
    inner: list[ast.expr] = []
    if isinstance(annotation, ast.Subscript):
        inner = annotation.slice.elts if isinstance(annotation.slice, ast.Tuple) else [annotation.slice]
        annotation = annotation.value
    name = ast.unparse(annotation).split(".")[-1].lower()
    if name == "literal":
        return {"enum": [literal(choice) for choice in inner]}
    if name in ("union", "optional"):
        return {"anyOf": [schema_of(option) for option in inner] + [{"type": "null"}] * (name == "optional")}
    if name == "any":
        return {}
    if name not in TYPES:
        raise Unfit(f"JSON has no {ast.unparse(annotation)}; use str, int, float, bool, list or dict")
    if TYPES[name] == "array" and len(inner) == 1:
        return {"type": "array", "items": schema_of(inner[0])}
    return {"type": TYPES[name]}


def parameters(function: ast.FunctionDef) -> list[Json]:
    signature = function.args
    if signature.vararg or signature.kwarg or signature.posonlyargs:
        raise Unfit("give each parameter a name of its own, without *args, **kwargs or /")
    if len(names := [p.arg for p in signature.args + signature.kwonlyargs]) > 12 or any(len(name) > 32 for name in names):
        raise Unfit("use at most 12 parameters, with names of at most 32 characters")
    missing: list[ast.expr | None] = [None] * (len(signature.args) - len(signature.defaults))
    defaults = [*missing, *signature.defaults, *signature.kw_defaults]
    return [
        {"name": p.arg, "schema": schema_of(p.annotation) if p.annotation else {}, "required": default is None}
        for p, default in zip(signature.args + signature.kwonlyargs, defaults, strict=True)
    ]


def literal(node: ast.expr) -> Any:
    try:
        return json.loads(json.dumps(ast.literal_eval(node), default=sorted, allow_nan=False))
    except (ValueError, TypeError):
        raise Unfit(f"{ast.unparse(node)[:80]} is not a plain value; write the value out") from None


class Tests(ast.NodeTransformer):
    """Gathers the asserts, with each variable replaced by what was assigned to it."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.function = function
        self.variables: dict[str, ast.expr] = {}
        self.found: list[Json] = []

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.variables.get(node.id, node)

    def gather(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.FunctionDef(body=body):
                    self.gather(body)
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self.variables[name] = self.visit(value)
                case ast.Assert(test=test) | ast.Expr(value=ast.Compare() as test):
                    self.add(self.visit(test))
                case ast.Import() | ast.ImportFrom() | ast.Expr() | ast.Pass():
                    pass
                case _:
                    raise self.unfit(statement)

    def add(self, test: ast.expr) -> None:
        match test:
            case ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[expected]):
                if isinstance(expected, ast.Call) and not isinstance(call, ast.Call):
                    call, expected = expected, call
            case ast.UnaryOp(op=ast.Not(), operand=call):
                expected = ast.Constant(False)
            case _:
                call, expected = test, ast.Constant(True)
        names = [p.arg for p in self.function.args.args]
        if not isinstance(call, ast.Call) or ast.unparse(call.func) != self.function.name or len(call.args) > len(names):
            raise self.unfit(test)
        given = [*zip(names, call.args, strict=False), *((keyword.arg, keyword.value) for keyword in call.keywords)]
        arguments = {name: literal(value) for name, value in given}
        self.found.append({"call": ast.unparse(call), "arguments": arguments, "expected": literal(expected)})

    def unfit(self, node: ast.AST) -> Unfit:
        return Unfit(f"{ast.unparse(node)[:80]!r} is not a test; write: assert {self.function.name}(ARGUMENTS) == VALUE")


def read(name: str, source: str, tests: str) -> Json:
    module = ast.parse(source, "source")
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == name]
    if not functions:
        raise Unfit(f"the source must define the function: def {name}(...)")
    gathered = Tests(functions[-1])
    gathered.gather(ast.parse(textwrap.dedent(tests), "tests").body)
    names = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    return {
        "description": ast.get_docstring(functions[-1]) or "",
        "parameters": parameters(functions[-1]),
        "syscalls": sorted(name for name in names if name.startswith("sys_")),
        "cases": gathered.found,
    }


def main() -> None:
    with open(0, encoding="utf-8") as incoming, open(0, "w", closefd=False) as outgoing:
        try:
            reply: dict[str, Any] = {"value": read(**json.loads(incoming.readline()))}
        except (Unfit, SyntaxError, ValueError) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=outgoing)


main()
