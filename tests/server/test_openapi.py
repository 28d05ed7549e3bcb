import re

# These need an LLM, an MCP client or an id that the service made.
NEED_AN_LLM = ("/chat/completions", "/responses", "/v1/messages", "/models", "/review")
TESTED_ELSEWHERE = (*NEED_AN_LLM, "/mcp", "/keys/{id}", "/profile/{id}")


def example_of(schema, spec):
    for each in (schema, *schema.get("anyOf", []), *schema.get("allOf", [])):
        if name := each.get("$ref", "").rpartition("/")[2]:
            each = spec["components"]["schemas"][name]
        if "examples" in each:
            return each["examples"][0]
    raise AssertionError(f"no example in {schema}")


def request_from_examples(path, operation, spec):
    given = {p["name"]: p["schema"] for p in operation.get("parameters", []) if p["in"] == "path"}
    request = {"url": re.sub(r"\{(\w+)\}", lambda m: example_of(given[m[1]], spec), path)}
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        body = example_of(content["schema"], spec)
        request["json" if media_type == "application/json" else "content"] = body
    return request


def test_every_example_runs(start):
    http = start(api_key="k").http
    spec = http.get("/openapi.json").json()
    operations = [
        (method, path, operation)
        for path, methods in spec["paths"].items()
        for method, operation in methods.items()
        if not path.endswith(TESTED_ELSEWHERE)
    ]
    order = ["post", "put", "patch", "get", "delete"]
    operations.sort(key=lambda each: order.index(each[0]))
    assert len(operations) > 25
    for method, path, operation in operations:
        response = http.request(method, **request_from_examples(path, operation, spec))
        assert response.is_success, (method, path, response.text)
        assert str(response.status_code) in operation["responses"]
