"""One turn of a LangChain agent that remembers. Every run is a new session."""

import argparse

from langchain.agents import create_agent

from memory_client import Client
from memory_client.adapters.langchain import MemoryMiddleware

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("message")
parser.add_argument("--model", required=True, help="as PROVIDER:MODEL")
parser.add_argument("--space", default="example-langchain")
args = parser.parse_args()

with Client(args.space) as memory:
    agent = create_agent(args.model, middleware=[MemoryMiddleware(memory, on_error="continue")])
    state = agent.invoke({"messages": [{"role": "user", "content": args.message}]})
print(state["messages"][-1].text)
