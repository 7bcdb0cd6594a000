"""OpenAI's rules for strict schemas, written apart from the product's code so that each checks the other."""

ANYWHERE = {"type", "description", "title", "enum", "const", "anyOf", "$ref", "$defs"}
BY_TYPE = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"pattern", "format"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}
BY_TYPE["integer"] = BY_TYPE["number"]
FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def strict_faults(schema):
    faults, names, values, properties = [], [], [], []
    if schema.get("type") != "object" or "anyOf" in schema:
        faults.append("the root must be an object")
    waiting = [(schema, 1)]
    while waiting:
        node, depth = waiting.pop()
        kinds = node.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else kinds
        allowed = ANYWHERE.union(*(BY_TYPE.get(kind, ()) for kind in kinds))
        faults += [f"'{keyword}' is not permitted" for keyword in node.keys() - allowed]
        fields, choices = node.get("properties", {}), node.get("enum", [])
        rules = {
            "schema must have a 'type' key": kinds or "anyOf" in node or "$ref" in node,
            "$ref cannot have other keywords": "$ref" not in node or len(node) == 1,
            "'additionalProperties' must be false": "object" not in kinds or node.get("additionalProperties") is False,
            "'required' must list every property": set(node.get("required", ())) == set(fields),
            "array schema missing items": "array" not in kinds or "items" in node,
            "not a valid format": node.get("format") in FORMATS,
            "more than 10 levels of nesting": depth <= 10 or not fields,
            "a long enum has too much text": len(choices) <= 250 or sum(len(str(c)) for c in choices) <= 15_000,
        }
        faults += [rule for rule, holds in rules.items() if not holds]
        properties += fields
        values += choices
        names += node.get("$defs", {})
        waiting += [(part, depth + 1) for part in [*fields.values(), *([node["items"]] if "items" in node else [])]]
        waiting += [(part, depth) for part in [*node.get("anyOf", ()), *node.get("$defs", {}).values()]]
    totals = {
        "more than 1,000 enum values": len(values) > 1_000,
        "more than 5,000 properties": len(properties) > 5_000,
        "more than 120,000 characters": sum(len(str(name)) for name in names + values + properties) > 120_000,
    }
    return faults + [limit for limit, passed in totals.items() if passed]
