"""One turn of a Pydantic AI agent that remembers. Every run is a new session."""

import argparse

from pydantic_ai import Agent

from memory_client import Client
from memory_client.adapters.pydantic_ai import MemoryCapability

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("message")
parser.add_argument("--model", required=True, help="as PROVIDER:MODEL")
parser.add_argument("--space", default="example-pydantic-ai")
args = parser.parse_args()

with Client(args.space) as memory:
    agent = Agent(args.model, capabilities=[MemoryCapability(memory, on_error="continue")])
    print(agent.run_sync(args.message).output)
