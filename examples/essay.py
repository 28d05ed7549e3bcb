"""An agent that writes an essay from three pages, each larger than its whole context budget."""

import argparse
import json
import sys
import uuid
from pathlib import Path
from pydoc_data.topics import topics

import litellm

from memory_client import Client, InvalidError, NotFoundError, TooLargeError

BUDGET = 3000  # tokens for the messages; the tools' schemas come on top
MAX_STEPS = 40
SYSTEM = """You are a researcher who sees only the latest steps of your own work.
Open one page at a time. You will see its start; use read_text to search or read the rest.
After each page, append its name and your findings to the scratchpad block "progress".
When "progress" covers every page, answer with the essay."""
OPEN_PAGE = {
    "type": "function",
    "function": {
        "name": "open_page",
        "description": "Fetch a page by its name.",
        "parameters": {
            "type": "object",
            "properties": {"name": {"type": "string"}},
            "required": ["name"],
        },
    },
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", type=Path, help="default: Python's language reference")
parser.add_argument("--model", required=True, help="any LiteLLM model that can call tools")
parser.add_argument("--space", default="example-essay")
args = parser.parse_args()

pages = {path.name: path.read_text(encoding="utf-8") for path in args.files}
pages = pages or {name: topics[name] for name in ("types", "specialnames", "compound")}
goal = f"Write a short essay that draws on each of these pages: {', '.join(pages)}."
session = uuid.uuid4().hex


def run(memory, call):
    """A tool's result. A mistake goes back to the model, which can correct it."""
    try:
        if call.name == "open_page":
            return pages[json.loads(call.arguments)["name"]]
        return memory.call_tool(call.name, call.arguments, session=session)
    except (InvalidError, NotFoundError, TooLargeError) as error:
        return error.detail
    except (KeyError, TypeError, ValueError):
        return f"Give the name of a page: {', '.join(pages)}."


with Client(args.space) as memory:
    wanted = ("read_text", "edit_scratchpad")
    tools = [OPEN_PAGE, *(tool for tool in memory.tools() if tool["function"]["name"] in wanted)]
    memory.set_block("goal", goal, session=session)
    memory.add(session, [{"role": "user", "content": goal}])

    for _ in range(MAX_STEPS):
        # The agent keeps no history of its own: each prompt is built from what is stored.
        prompt = memory.context(session, system=SYSTEM, max_tokens=BUDGET, overflow="window")
        response = litellm.completion(model=args.model, messages=prompt.messages, tools=tools)
        step = response.choices[0].message
        results = []
        for call in step.tool_calls or ():
            print(f"[{prompt.tokens['total']} tokens] {call.function.name}", file=sys.stderr)
            content = run(memory, call.function)
            results.append({"role": "tool", "tool_call_id": call.id, "content": content})
        memory.add(session, [step, *results], wait=True)
        if not results:
            print(step.content)
            break
    else:
        sys.exit(f"No essay after {MAX_STEPS} steps.")
